"""Boxed answers against golds, model-labelled. Each line of a table is `gold :: answer`."""

SAME = r"""
$f(x)=x$ for all $x$ or $f(x)=-x$ for all $x$ :: f(x)=\pm x
\frac{\pi}{2}+k\pi :: \{x \mid x = k\pi + \frac{\pi}{2}, k\in Z\}
\text{all primes} :: n \text{ is prime}
n=2^k :: \text{powers of 2}
2^n-1 :: a_n = 2^n-1 \ (n \ge 1)
[0,\infty) :: \mathbb{R}_{\ge 0}
\{1,2,3,4,5,6\} :: \{1,2,\ldots,6\}
2, 4, 6, 8, 10 :: n = 2, 4, \dots, 10
\mathbb{R}\setminus\{1,2\} :: x \neq 1, 2
(1,2),(2,1) :: x=2, y=1 \text{ or } x=1, y=2
(1,1,2) :: a=b=1, c=2
(1,1,2),(1,2,1),(2,1,1) :: (1,2,1) \text{ and its permutations}
f(x)=x+1 :: t \mapsto t+1
2n+1 :: a_n = 2n+1, n\in \mathbb{N}^*
\text{minimum } -1, \text{maximum } 3 :: y_{\max}=3, y_{\min}=-1
(a) 5, (b) 7 :: \text{(i) } 5 \text{(ii) } 7
5, 7 :: (1)\ 5; (2)\ 7
\emptyset :: \text{No such functions exist}
n \text{ is even} :: n \equiv 0 \pmod 2
n = 4k+3 :: n \equiv -1 \pmod{4}
3 \mid n :: \text{all multiples of } 3
\text{all integers } n\ge 3 :: n > 2 + 1 \text{ or } n = 3
\lfloor n/2 \rfloor :: [n/2]
\frac{n(n-1)}2 :: C_n^2
\begin{pmatrix}1\\2\end{pmatrix} :: (1,2)^T
\ln(x+\sqrt{x^2+1}) :: \sinh^{-1} x
5 :: 5 \text{ (when } x=2)
\frac{\sqrt3}{2} :: \frac{\sqrt3}{2} \ (\approx 0.866)
14.0 :: 14
025 :: 25
1e3 :: 1000
1,000 :: 1000
1000 :: 1{,}000
10,\!080 :: 10080
1000000 :: 1\,000\,000
3.10 :: 3.1
.5 :: \frac12
$\frac12$ :: 0.5
\frac{270}7 :: 270/7
\frac9{19} :: \dfrac{9}{19}
-\frac{1}{2} :: \frac{-1}{2}
137 \frac{1}{2} :: 137.5
5.75 :: 5 3/4
-1\frac12 :: -1.5
2.5 :: 2½
0.\overline{3} :: 1/3
1/6 :: 0.1666...
123456789012345678901234567890 :: 123456789012345678901234567890.0
2^{10} :: 1024
4.5e33 :: 4.5 \times 10^{33}
2 × 10^(-10) :: 2 \cdot 10^{-10}
2\sqrt{3} :: \sqrt{12}
\frac{\sqrt2}{2} :: 1/sqrt(2)
\sqrt{3} :: √3
\frac{\pi}{2} :: pi/2
\sqrt[3]{-8} :: -2
\sqrt{3+2\sqrt2} :: 1+\sqrt2
\binom{8}{2} :: 28
28 :: C(8, 2)
2019! :: 2019 \cdot 2018!
2^{2^{2024}} :: 2^{4^{1012}}
\log_2 8 :: 3
\ln 4 :: 2\ln 2
0 :: \sin\pi
6 - 5i :: -5i + 6
-1 :: e^{i\pi}
(a+5)(b+2) :: ab+2a+5b+10
x^2-1 :: x² − 1
\frac{1}{2}\sin 2x :: \sin x\cos x
\cotx :: \frac{\cos x}{\sin x}
\lfloor \frac{n+1}{2} \rfloor :: \lceil n/2 \rceil
\binom{n}{2} :: \frac{n(n-1)}{2}
|x| :: \sqrt{x^2}
\sqrt{xy} :: \sqrt{x}\sqrt{y}
np.arcsin(10/13) :: \sin^{-1}\frac{10}{13}
x = k\pi :: n\pi, n \in \mathbb{Z}
x^2 + C :: x^2 + c
5 :: x = 5
x=5 :: 5
5 :: 2 + 3 = 5
105 :: m+n = 105
30 :: \angle ABC = 30^\circ
\sqrt2 :: \sqrt{2} \approx 1.414
y = 2x + 3 :: 2x - y + 3 = 0
5x - 7y + 4 = 0 :: -10x + 14y = 8
f(z)=z^2 :: f(x) = x^2 \text{ for all } x \in \mathbb{R}
f(x)=x, f(x)=-x :: f(x) = \pm x
1,2,3 :: 3, 1, 2
100,200 :: 200, 100
$8$,$4$ :: x = 4 \text{ or } x = 8
3 \pm 2\sqrt2 :: 3-2\sqrt2, 3+2\sqrt2
\{1,2\} :: 2, 1
1,2 :: \text{max: } 2, \text{min: } 1
min: 1, max: 3 :: \text{maximum} = 3, \text{minimum} = 1
(1,2) :: y=2, x=1
(1,2) :: (x,y) = (1,2)
(1,2),(3,4) :: \{(3,4),(1,2)\}
(1,100) :: (1, 100)
(-\infty,2]\cup(3,\infty) :: x \le 2 \text{ or } x > 3
(-\infty,1)\cup(1,\infty) :: x \neq 1
(-\infty,1)\cup(1,\infty) :: \mathbb{R}\setminus\{1\}
(0,1]\cup(1,2) :: (0,2)
(-inf, 0) U (1, inf) :: (1,\infty)\cup(-\infty,0)
\{x \mid 2 < x < 3\} :: (2,3)
x \in [-2,7] :: 7 \ge x \ge -2
(-\infty,\infty) :: \text{all real numbers}
\emptyset :: \text{no solution}
a < b :: b > a
\begin{pmatrix}1&2\\3&4\end{pmatrix} :: \begin{bmatrix} 1 & 2 \\ 3 & 4 \end{bmatrix}
\begin{pmatrix}1&2\\3&4\end{pmatrix} :: [[1,2],[3,4]]
\begin{pmatrix}1/5\\2/5\end{pmatrix} :: \frac15\begin{pmatrix}1\\2\end{pmatrix}
\begin{pmatrix}1\\2\\3\end{pmatrix} :: \langle 1,2,3 \rangle
25\% :: 25
25 :: 25\%
0.25 :: 25\%
33\frac13\% :: 1/3
90^\circ :: 90
90^\circ :: 90 \text{ degrees}
\frac{\pi}{6} :: 30°
25 :: 25^\circ\text{C}
9 (apples) :: 9
9 (apples) :: 9 \text{ red apples}
9 (apples) :: 9 \text{ left}
6 (pieces of candy) :: 6 (candies)
6 (shelves) :: 6 (shelf)
6 (pieces) :: 6 (cookies)
6 (dollars) :: \$6
6 (degrees) :: 6^\circ C
25\% :: 25\% \text{ of students}
6th :: \text{6th floor}
6th :: \text{sixth}
a(b+c) :: ab+ac
2a :: a(2)
9\pi :: \pi (3)^2
a(2) :: 2a
1.05P :: P(1.05)
\frac{bh}{2} :: \frac{1}{2}b(h)
15 (power drills) :: 15
15 (root beers) :: 15
P(1.05)^n :: 1.05^n P
2P(3) :: P(3)+P(3)
5 :: P(2) = 5
(0,1) :: ]0,1[
(0,1] :: \left] 0 , 1 \right]
[0,1) :: [0;1[
]0,1[ :: 0<x<1
(1,250) :: x \in ]1,250[
(-\infty,0)\cup(1,\infty) :: ]-\infty,0[\cup]1,+\infty[
(0.5,1.5) :: ]0,5; 1,5[
0.5 :: 0{,}5
0.125 :: 0{,}125
\frac18 :: 0,125
3.14 :: 3,14
-2.5 :: x = -2,5
12.5\% :: 12,5\%
2.5 :: 2,50\ €
1234.5 :: 1.234,5
0.0015 :: 1,5 \times 10^{-3}
3, 14 :: 3,14
\pm 1 :: -1,1
60 (square feet) :: 60 \text{ ft}^2
15\mbox{ cm}^2 :: 15
5 :: 5 cm
5 :: 5 m
60 :: 60\,\mathrm{km/h}
9.8 :: 9.8 \, \text{m/s}^2
\$18.90 :: 18.9
18 :: \$18
\$0.59 :: 59 \text{ cents}
1.5 \text{ m} :: 150 \text{ cm}
150 \text{ minutes} :: 2 \text{ hours } 30 \text{ minutes}
2500000 :: 2.5 \text{ million}
15 :: 15th
25 :: \text{twenty-five}
\frac23 :: two thirds
52_8 :: 52_{8}
52_8 :: 52
3:4 :: 6:8
1:2:3 :: 2:4:6
5:8 :: \frac58
4:30 p.m. :: 4:30 \text{ PM}
4:30 p.m. :: 16:30
6:01:00 p.m. :: 6:01 pm
\text{east} :: East
{Tuesday} :: \text{Tuesday}
Mrs. Hilt :: \text{Mrs. Hilt}
The first rest stop :: \text{first rest stop}
Yes :: \text{yes}
\text{(B)} :: B
12 :: \textbf{(B) } 12
6.67 :: \frac{20}{3}
3.14 :: 3.14159
1.24e-8 :: 1.239 \times 10^{-8}
\frac{600}{7} :: 85.71
\frac12 :: 0.5 \text{ or } \frac12
5 :: 5\,\mu\text{m}
5 :: 5\ \mathrm{m\,s^{-1}}
5 :: 5 \text{ more than Jim}
3 :: x \equiv 3 \pmod 7
3 :: \lim_{x\to0} f(x) = 3
2x :: \frac{dy}{dx} = 2x
x+1 :: f^{-1}(x) = x+1
\frac{mv^2}{2} :: \frac{1}{2} mv^2
ax+by :: by+ax
(1,2) :: \begin{cases} x = 1 \\ y = 2 \end{cases}
(1,2) :: P(1,2)
(1,1),(1,-1),(-1,1),(-1,-1) :: (\pm 1, \pm 1)
(0,\infty) :: \mathbb{R}^+
45 (ft) :: 45
x<sup>2</sup> :: x^2
64 (DVDs) :: 64
\begin{pmatrix}-1&5\1&4\end{pmatrix} :: \begin{pmatrix} -1 & 5 \\ 1 & 4 \end{pmatrix}
\sum_{k=1}^{n} k^k :: \sum_{k=1}^n k^{k}
(-1,1) :: |x|<1
[-1,5] :: |x-2|\le 3
(-\infty,-2]\cup[2,\infty) :: |x|\geq 2
\sum_{i=1}^n \frac1i :: \sum_{j=0}^{n-1}\frac{1}{j+1}
\sum_{i=1}^{n} i :: \frac{n(n+1)}{2}
\prod_{k=1}^n (2k-1) :: (2n-1)!!
\sum_{k=1}^\infty k^{-3} :: \sum_{n=1}^{\infty}\frac{1}{n^3}
\int_{0}^{x} e^{-u^{2}} d u :: \int_0^x e^{-t^2}\,dt
385 :: \sum_{k=1}^{10}k^2=385
\begin{cases}-x, & \text{if } x<0\\ x^{2}, & x \geq 0\end{cases} :: \begin{cases}x^2 & x\ge0\\ -x & x<0\end{cases}
\begin{cases}0 & \text{if } n \text{ is odd}\end{cases} :: a_n = \begin{cases}0, & n\text{ odd}\end{cases}
(3,-1) :: \left\{\begin{array}{l}x=3\\ y=-1\end{array}\right.
\textbf{(B)}\ 12 :: 12
\textbf{(B)}\ 12 :: \text{B}
\frac13 :: P(A\mid B)=\frac13
①③ :: ③，①
n \equiv 1(\bmod 4) :: n\equiv 1 \pmod 4
2or-2 :: \pm 2
\vec{b}+\frac{\vec a}{2} :: \frac12\overrightarrow{a}+\overrightarrow{b}
3 or 5 :: 3\text{或}5
30000 :: 3\text{万}
\text{7:15 a.m.} :: 7{:}15\text{ AM}
\arctan 2 :: \operatorname{arctg} 2
3,5 :: \text{(a) }3,\ \text{(b) }5
She sells 9 eggs at 2 dollars each. #### 18 :: 18.0
(-1,1) :: 1>|x|
500 :: \text{Rs. } 500
5 :: 5 \text{ cups Coco's way}
Rs. 500 :: ₹500
"""

DIFFERENT = r"""
n=k^2 :: \text{powers of 2}
\text{all primes} :: \text{odd primes}
(0,\infty) :: \mathbb{R}_{\ge 0}
n \le 5 :: n \le 5 \ (n \ge 1)
1, 2, 3, 4, 5, 6, 7 :: 1, 3, \dots, 7
1, 2, 3, 4, 5, 6, 7, 8 :: 1, 2, 4, \dots, 8
3 :: 1, \dots, 100
x=1, y=2 \text{ or } x=3, y=4 :: x=1, y=4 \text{ or } x=3, y=2
(1,2,3) :: (3,2,1) \text{ and permutations}
\max = 3, \min = 1 :: \text{maximum } 1, \text{minimum } 3
(a) 5, (b) 7 :: (1) 7, (2) 5
5 :: (1) 5, (2) 7
n \text{ is even} :: n \equiv 0 \pmod 4
n \text{ is even} :: n \text{ is not even}
n \text{ is even} :: \text{odd or even}
n \equiv 1 \pmod 4 :: n \equiv 1, 3 \pmod 4
\lceil n/2 \rceil :: [n/2]
1 :: C_2^2
5 :: 5 \text{ (or } 6)
5 :: 5 \ (\approx 7)
5 :: 5 \text{ when } x=2, 6 \text{ when } x=3
5 :: 5 \text{ when } x=2 \text{ or } 6
14 :: 14.04
14.0 :: 14.04
14 :: -14
14 :: 141
100 :: 10
1000000 :: 1000001
0.5 :: 0.51
2.25 :: 2.251
0.125 :: 0.1254
3.14 :: 3.15
3.14 :: 3.1
\frac13 :: 0.33
\frac13 :: 0.333
\frac23 :: 0.6666
\pi :: 3.14
\pi :: \frac{22}{7}
\pi :: \frac{355}{113}
\frac{1}{16} :: 0.06251
1 :: 0.9999999
0 :: 10^{-100}
0 :: e^{-1000}
1e-20 :: 2e-20
\pi :: \pi + 10^{-100}
2^{2024} :: 2^{2024}-1
2^{2024}\pi :: 2^{2024}\pi+1
123456789012345678901234567890 :: 123456789012345678901234567891
9^{9^{9^9}} :: 9^{9^{9^8}}
5 :: 5!
5 :: 5 3/4
5 :: 5x
5 :: 5\pi
5 :: 5i
4 :: 4 abc
5 :: 5 \text{ squared}
5 :: 5 \text{ million}
5 :: 5 \text{ or more}
5 :: \text{at least } 5
5 :: \text{not } 5
5 :: \text{not x} = 5
5 :: x > 5
5 :: x \neq 5
5 :: 5, 6
5 :: 5 \text{ or } 6
5 :: 5 \text{ (or 6)}
5 :: 5 \quad 6
30 :: 5 (6)
5 :: \pm 5
5 :: 3 = 5
5 :: 5 \approx 7
10 :: 2x = 10
x=5 :: 2x = 10
x=5 :: y=5
0 :: x + 6y - 11 = 0
5 :: \frac{1}{0}
\infty :: -\infty
\infty :: \frac{1}{0}
x :: |x|
x :: \sqrt{x^2}
|x-y| :: x-y
|xy| :: xy
x+y :: 2x
n+1 :: m+1
x :: \lfloor x \rfloor
\lfloor n/2 \rfloor :: \lceil n/2 \rceil
\lceil \log_2 n \rceil :: \lfloor \log_2 n \rfloor + 1
(-1)^n :: -1
f(x)+f(y) :: f(x+y)
y = 2x + 3 :: y = 2x - 3
y = 2x :: x = 2y
x + y < 1 :: x + y > 1
x + y < 1 :: -x - y < -1
(1,2) :: (2,1)
(1,2) :: x=2, y=1
(1,2) :: 1 \text{ or } 2
a=1, b=2 :: a=2, b=1
a=1, b=2 :: 2, 1
min: 1, max: 3 :: \text{min: } 3, \text{max: } 1
1,2,3 :: 1,2
1,2 :: 1,2,3
-2,-2 :: -2
1,1,2 :: 1,2,2
100,200 :: 200,100
[1,2] :: (1,2)
[1,2) :: (1,2]
[1,2] :: 1, 2
x < 3 :: x \le 3
x < 3 :: y < 3
x < 3 :: x > 3
x \ge 5 :: 5
(0,1)\cup(1,2) :: (0,2)
(1,2) :: x > 1 \text{ or } x < 2
\begin{pmatrix}1&2\\3&4\end{pmatrix} :: \begin{pmatrix}1&3\\2&4\end{pmatrix}
\begin{pmatrix}1&2\\3&4\end{pmatrix} :: (1,2,3,4)
0.5 :: 0.5\%
25\% :: 0.25\%
25\% :: 2.5
25\% :: \$25
30^\circ :: 30 \text{ radians}
5 \text{ cm} :: 5 \text{ m}
5 \text{ cm} :: 5 \text{ kg}
15 \text{ cm}^2 :: 15 \text{ cm}
60 \text{ km/h} :: 60 \text{ mph}
\$5 :: 5 \text{ cents}
25^\circ C :: 25^\circ F
\text{two lines} :: \text{two circles}
52_8 :: 42
52_8 :: 52_9
3:4 :: 4:3
4:30 :: 2:15
4:30 p.m. :: 4:30 a.m.
east :: seat
east :: \text{east or west}
east :: \text{not east}
even :: \text{odd, even}
CBAD :: ABCD
Yes :: No
\frac{1}{2}mg :: \frac12
5 :: 5 \mathrm{x}
5 :: \text{less than: } 5
3 \pmod 7 :: 3 \pmod 5
45 (ft) :: 45 \text{ inches}
6 :: \text{one two three}
(-1,1) :: |x|\le1
(-1,5) :: |x+2|<3
100-x :: |x-100|
n :: \min(n,50)
385 :: \sum_{k=1}^{10}k^2
\frac{n(n+1)}{2} :: \sum_{k=1}^{n}k
\sum_{k=1}^{n-1} \frac1k :: \sum_{k=1}^{n}\frac{1}{k}
\int_0^2 x^2 dx :: \int_0^1 x^2\,dx
\int_0^1 x^2 dx :: \int_0^1 x^2\,dy
\begin{cases}1&x\ge0\\0&x<0\end{cases} :: \begin{cases}1&x>0\\0&x\le0\end{cases}
\begin{cases}0&n\text{ odd}\end{cases} :: \begin{cases}0&n\text{ even}\end{cases}
\textbf{(B)}\ 12 :: A
(A), (C) :: A
①③ :: 13
3 :: 3\text{万}
5 :: 5\text{以上}
n \text{ is even} :: n \text{ is odd}
x>0 :: x>0, x\in\mathbb{Z}
5\text{ miles due south} :: 5\text{ miles due north}
\frac{\zeta(3)}{\zeta(2)} :: 1.5
\overrightarrow{BA} :: \overrightarrow{AB}
3,5 :: \text{(a) }5,\ \text{(b) }3
12 :: 12 \text{ less than } x
2P :: P(2)
-P :: P(-1)
0 :: g(0)
0 :: y(0)
3 :: 3 \text{ (wrong answer)}
3 (hours) :: 3 \text{ half hours}
2 :: \frac{P(4)}{P(2)}
g(x+1) :: g(x)+g(1)
6 (apples) :: 6 (pitchers)
6 (apples) :: 6th
6 (pieces) :: 6 (days)
6 (apples) :: 6^{\text{th}}
6 (apples) :: 6 \text{ cm}
6 (apples) :: \$6
6 (apples) :: 6\%
6 \text{ cm} :: 6 \text{ apples}
6th :: 6 (apples)
[0,1] :: ]0,1[
(0,1) :: ]0,1]
1.234 :: 1,234
3.14 :: 3, 14
3.14 :: (3,14)
3.14 :: \{3,14\}
3.14 :: 3,14,15
3,14 :: 3.14
5 :: 5,5
2 :: 2,0
"""


def cases(table):
    return [line.split(" :: ") for line in table.strip().splitlines()]
