"""What is known about words before any pool is seen. A pool of ten rows has no statistics of its own."""

from passband.contamination.normalization import word_set

ENGLISH = word_set(
    "the of and to is are was were be been being it its this that these those for with as at by from on if "
    "then than has have had does did do he she they his her their him them we you your our what which who "
    "how when where why will would can could should there an or but not so such each into also find "
    "compute many much let given please all one any about out get"
)

FUNCTION = ENGLISH | word_set(
    "a i s t in my me us am lets suppose calculate determine evaluate some both up gets got following "
    "value no may must just now here while whose 的 了 是 在 有 和 与 一 个 这 那 他 她 它 们 我 你 为 多 "
    "少 求 问 请 则 若 果 如 就 都 也 还 又 中 上 把 被 什 么 哪 吗 呢 几 已 知 其 之 以 及 于 对 从 到 可 "
    "能 会 要 得 所 下 列 der die das den dem des ein eine einen einem einer und ist sind hat er sie es zu "
    "von mit für wie viele viel wenn im auf el la los las de del un una y que en por para con su se si al "
    "le les du et est il elle une pour à combien o os um uma e da em и в на с он она из за по у к что если "
    "сколько его ее"
)
"""Words that say next to nothing about which problem a text is."""

POINTING = word_set(
    "statement statements option options answer answers choice choices below true false correct incorrect "
    "accurate best most least likely always never select choose pick except"
)
"""With function words, all that a question needs to point at its options."""

ASKING = word_set(
    "among listed list these according regarding concerning describes characterizes explains represents refers "
    "means meant called call known term name defined definition considered regarded identify identified "
    "suggests argued claimed claim assertion proposes believed thought said stated asserts contended indicates "
    "example kind type main primary primarily mainly chief typically usually generally probably accurately "
    "because due reason result results resulted outcome consequence through during within under between "
    "occurs happens holds response reply question"
)
"""Words with which a question of any subject is put, and which a rewording changes freely."""

NEGATIONS = word_set("not no never except cannot t false incorrect unable neither least")

CONTRASTS = """
largest/most/longest/more/higher/greater/larger smallest/least/shortest/less/fewer/lower/smaller
increase/rise/gain decrease/fall/decline/loss
first second last
start end
before after
open closed
positive negative
even odd
advantage/benefit disadvantage/drawback
sum product difference
mean/average median mode range
area perimeter volume
""".strip().splitlines()
"""On each line, words that exclude each other. A slash parts those that mean the same."""

COMMON = word_set(
    "number numbers total more less most least first second last new other another same different every "
    "answer question problem solve solution write function return returns list string integer integers "
    "positive real sum equal equals true false none example examples input output def int str class self "
    "make makes made take takes use uses need needs buy buys bought give gives gave go goes went left "
    "remain remaining cost costs time times day days hour hours minute minutes year years week weeks per "
    "after before between over only altogether together long old people way ways part point points form "
    "express simplify equation result statement statements correct best called above below possible type "
    "kind name word words 数 共 总 每 比 人 大 小 时 天 年 元 分 买 剩 用 给 出 来 不 等 值 算 计 第 后 长"
)
"""Words that are frequent in problems of any subject."""

ONLY_ENGLISH = (ENGLISH | {word for word in COMMON if word.isascii()}) - word_set(
    "total minute minutes point points part per kind name type problem question solution form real an was also"
)
"""Words that mark a text as English."""

CODE = word_set(
    "def function func var const class public static void new import package self int float double bool "
    "boolean str return returns else elif len length range append push pass break continue console log "
    "print null none true false index idx result input output example examples typing param main"
)
"""Words that a program holds whatever it does."""

SYNONYMS = {
    word: line.split()[0]
    for line in """
    largest greatest biggest maximum max highest
    smallest minimum min lowest
    list lists array arrays arr lst
    string strings text
    character characters char chars
    number numbers num nums quantity amount count
    element elements item items
    distinct unique
    check checks verify verifies whether
    buy buys bought buying purchase purchases purchased purchasing acquire acquires acquired
    sell sells sold selling
    pay pays paid paying
    spend spends spent spending
    eat eats ate eaten eating consume consumes consumed
    start starts started starting begin begins began beginning initially
    remaining remain remains left rest
    total altogether overall combined
    day days daily
    week weeks weekly
    month months monthly
    year years yearly annual annually
    hour hours hourly
    cost costs price prices priced
    need needs needed require requires required
    use uses used using utilize utilizes utilized
    people person persons individual individuals
    child children kid kids
    student students pupil pupils
    shop shops store stores
    car cars vehicle vehicles
    """.strip().splitlines()
    for word in line.split()
}

FIND = word_set("find compute calculate determine evaluate")
OPENERS = FIND | word_set("what which who when where why how solve simplify write name")
FILLER = FIND | word_set("the please what is value of problem question user")
"""A sentence can open with any run of these and still ask the same."""

IDLE = FILLER | word_set("an that then are")
"""Words whose loss changes no problem."""

CUES = word_set("answer answers solve solution think task problem question instruction 答 解")
STRONG_CUES = word_set("boxed assistant reasoning response respond reply helpful expert tutor explain json")
"""A sentence that many prompts share says how to answer if it has one of these and is mostly `INSTRUCTION`."""

INSTRUCTION = (CUES | STRONG_CUES | FUNCTION) - word_set("for t not no or both all") | word_set(
    "final last line put within inside own form format quotes without remember math mathematics maths step "
    "below output provide show work give write end carefully careful only tags tag after reason user "
    "system conversation between asks solves thinks process mind provides enclosed respectively e box "
    "clearly clear briefly through use place sure make teacher appropriately completes request describes "
    "option correct choose 案 最 终 逐 步 推 理 思 考 并 将 放 题 面 回 给 出 写 里 内 数 学 后 < > /"
)
"""Any sentence with a cue, and no other words than these, says how to answer."""


def _counting(*rows: str) -> dict[str, str]:
    """Each row counts from 2 to 20, then in tens to 100, and ends with 1,000. A slash parts spellings."""
    values = [*range(2, 21), *range(30, 101, 10), 1000]
    return {
        spelling: str(value)
        for row in rows
        for value, word in zip(values, row.split(), strict=True)
        for spelling in word.split("/")
    }


ENGLISH_NUMBERS = _counting(
    "two/twice/double three/thrice/triple four five six seven eight nine ten eleven twelve/dozen thirteen "
    "fourteen fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty "
    "ninety hundred thousand"
) | {"zero": "0"}

PARTS = {
    "half": "2",
    "third": "3",
    "thirds": "3",
    "quarter": "4",
    "fourth": "4",
    "fifth": "5",
    "sixth": "6",
    "eighth": "8",
    "tenth": "10",
    "decade": "10",
}
"""Words that a rewording may put in the place of 1/2, 1/3 and so on."""

FOREIGN_NUMBERS = _counting(
    "zwei/zweimal/doppelt drei/dreimal vier/viermal fünf/fünfmal sechs sieben acht neun zehn elf "
    "zwölf/dutzend dreizehn vierzehn fünfzehn sechzehn siebzehn achtzehn neunzehn zwanzig dreissig vierzig "
    "fünfzig sechzig siebzig achtzig neunzig hundert tausend",
    "dos/doble tres/triple cuatro cinco seis siete ocho nueve diez once doce/docena/docenas trece catorce "
    "quince dieciséis diecisiete dieciocho diecinueve veinte treinta cuarenta cincuenta sesenta setenta "
    "ochenta noventa cien mil",
    "deux/double trois quatre cinq six sept huit neuf dix onze douze/douzaine/douzaines treize quatorze "
    "quinze seize dix-sept dix-huit dix-neuf vingt trente quarante cinquante soixante septante huitante "
    "nonante cent mille",
    "dois/duas/dobro três quatro cinco seis sete oito nove dez onze doze/dúzia treze catorze quinze "
    "dezesseis dezessete dezoito dezenove vinte trinta quarenta cinquenta sessenta setenta oitenta noventa "
    "cem mil",
    "два/две/двух/двумя/двое/вдвое/дважды три/трех/трёх/тремя/трое/втрое/трижды четыре/четырех/четверо "
    "пять/пяти шесть/шести семь/семи восемь/восьми девять/девяти десять/десяти одиннадцать "
    "двенадцать/дюжина/дюжину/дюжины/дюжин тринадцать четырнадцать пятнадцать шестнадцать семнадцать "
    "восемнадцать девятнадцать двадцать тридцать сорок пятьдесят шестьдесят семьдесят восемьдесят "
    "девяносто сто тысяча",
)

# English first, then German, Spanish, French, Russian and Chinese. A star stands for any ending.
MEASURES = """
second* sekund* zweit* segund* deuxi* секунд* втор* 秒 第二
minute* minut* минут* 分钟
hour* mph stunde* hora horas heure* час часа часов часы 小时
day days daily tag tage tagen täglich día días diari* jour jours journée* день дня дней ежедневн* 天
week weeks weekly woche wochen wöchentl* semana* semaine* недел* еженедел* 每周 一周 几周 个星期
weekend* wochenend* выходн* 周末
month* monat* mes meses mensual* mois mensuel* месяц* ежемесяч* 个月 每月
year* annual* jahr* jährl* año años anual* ans année* annuel* год года году лет 年 岁
old older age ages alt älter alter edad* âge* возраст* старше 岁 年龄
morning* morgen* mañana* matin* утр* 早上 上午
night* evening* nacht* abend* noche* nuit* soir* ноч* вечер* 晚
monday* montag* lunes lundi* понедельник* 周一 星期一
tuesday* dienstag* martes mardi* вторник* 周二 星期二
wednesday* mittwoch* miércoles mercredi* среду среда 周三 星期三
thursday* donnerstag* jueves jeudi* четверг* 周四 星期四
friday* freitag* viernes vendredi* пятниц* 周五 星期五
saturday* samstag* sábado* samedi* суббот* 周六 星期六
sunday* sonntag* domingo* dimanche* воскресен* 周日 星期日 星期天
dollar* usd dólar* доллар* 美元
cents centavo* centime* цент цента центов 美分
percent* % prozent* porcentaje* pourcent* процент* 百分
mile miles mph meile* milla* мил миль мили милю 英里
kilomet* km kilómetr* kilomètr* километр* км 公里 千米
meter* metre* metro* mètre* метр* 米
foot feet fuss pie pies pied pieds фут фута футов 英尺
inch* zoll pulgada* pouce* дюйм* 英寸
pound* lbs pfund* libra* фунт* 磅
ounce* oz unze* onza* унци* 盎司
gram* kg kilogram* gramo* грамм* килограмм* кг 克 公斤
liter* litre* litro* литр* 毫升
gallon* galón galones галлон* 加仑
cup cups glass* tasse* glas gläser taza* vaso* verre* чаш* стакан* 杯
half halves hälfte halb* mitad moitié demi* половин* 半
third* dritt* tercer* tercio* troisième* tiers трет* 第三 三分之
quarter* fourth* viertel* vierte* cuart* quart quarts quatrième* четверт* 第四 四分之
first erste* primer* premi* перв* 第一
times twice double* thrice triple* mal doppelt* zweimal dreimal veces doble fois раз раза вдвое 倍
total altogether combined insgesamt gesamt* zusammen всего общ* 共 总
remain* left rest übrig* restlich* verbleib* resta* resto qued* reste* оста* 剩 其余
average* mean durchschnitt* promedio moyen* средн* 平均
less fewer weniger menos moins меньше
cost* price* kostet kosten preis* cuesta* precio* coût* prix стоит стоят стоимост* цена цен* 价 费用 成本
buy* bought purchas* kauf* gekauft compra* compró achet* achèt* купи* покуп* 买
sell* sold verkauf* vend* прода* 卖 售
pay* paid zahl* bezahl* paga* pagó paie* payé* плат* заплат* 付
earn* salary wage* verdien* gehalt gana ganar* salario gagn* salaire зараб* зарплат* 赚 挣 工资 薪
profit* gewinn* ganancia* bénéfice* прибыл* 利润
discount* rabatt* descuento* réduction* remise скидк* 折
speed* geschwindigkeit* velocidad* vitesse* скорост* 速
weigh* wieg* gewicht* pesa* peso pèse* poids вес весит весят 重量 体重
eat* ate isst essen gegessen comió comer* comen mang* съе* 吃
area fläche* área aire superficie площад* 面积
perimeter umfang perímetro périmètre периметр* 周长
triangle* dreieck* triángulo* треугольник* 三角形
circle* kreis* círculo* cercle* окружност* круг 圆
rectang* rechteck* rectáng* прямоугол* 长方形 矩形
probabilit* wahrscheinlichkeit* probabilidad* вероятност* 概率
student* pupil* schüler* estudiante* alumno* élève* étudiant* учени* студент* 学生
child children kid kids kind kinder* niño* enfant* дет* ребен* 孩 儿童
friend* freund* amig* ami amis amie* друз* подруг* 朋友
brother* bruder brüder* hermano* frère* брат* 哥 弟
sister* schwester* hermana* sœur* soeur* сестр* 姐 妹
mother* mom mum mutter madre mamá mère maman мать мам* матер* 妈 母亲
father* dad vater padre papá père papa отец отц* пап* 爸 父亲
dog dogs pupp* hund hunde* perro* chien* собак* щен* 狗
cat cats kitten* katze* gato* chat chats кош* кот 猫
book* buch bücher* libro* книг* 本书
page* seite* página* страниц* 页
apple* apfel äpfel* manzana* pomme* яблок* 苹果
egg* eier* huevo* œuf* oeuf* яйц* яиц 鸡蛋
water wasser agua eau вод* 水
box* schachtel* kiste* karton* caja* boîte* короб* ящик* 盒 箱
bag bags tüte* beutel* bolsa* sac sacs sachet* пакет* мешк* мешок 袋
car cars auto autos coche* voiture* автомоб* машин* 车
"""
"""Units, dates and everyday words, a line for each meaning. They are what survives translation."""
