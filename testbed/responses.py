"""Whole responses, model-labelled. Each line of a table is `gold :: response`, with ¶ for a line break."""

SOLVED = r"""
14 :: 14
14 :: 14.
14.0 :: There are 14 bottle caps in the box.
14 :: There are 14 bottle caps in the box
14 :: She has fourteen bottle caps.
14 :: She now has 14!
14 :: 7 + 7 = 14
14 :: Tom has 7 + 7 = 14 marbles. I hope this helps!
14 :: He has 6 apples + 8 pears = 14 fruits.
14 :: After giving away 3, Erin has 14 lollipops left.
14 :: Then find what is left: 20 pens - 4 pens - 2 pens = 14 pens
14 :: The total is 2 bags * 7 pens/bag = 14 pens.
14 :: She has 14 t-shirts.
14 :: Erin has 14 lollipops left after giving away 3.
14 :: Each of the 3 children gets 14 sweets.
14 :: The 8th grade has 14 seats.
14 :: The value of 56 coins is 14 dollars.
14 :: Since x = 7, the perimeter is 14.
14 :: The minimum is 14 when x = 3.
14 :: There are 20 in all, so 14 are left.
14 :: She has 14 left (20 minus 6).
14 :: It costs $14.
14 :: It costs $14.00 for 2 tickets.
14 :: The total is $14$.
14 :: The total is \(14\) miles.
14 :: We get¶\[¶7 \times 2 = 14¶\]
14 :: She packs 2 bags holding **14** pens.
14 :: The answer is 14. This is because 20 - 6 leaves that many, and 6 is less than 20.
14 :: The answer is 14, because 7 is half of it.
14 :: The answer is 14, not 15.
14 :: The answer is:¶¶14
14 :: **Answer:** She needs **14 hours**.
14 :: ### Final Answer¶14
14 :: Final Answer: The final answer is $14$. I hope it is correct.
14 :: 14 is the answer.
14 :: 2 * 7 = <<2*7=14>>14¶A: 14
14 :: 2 * 7 = 14¶#### 14
14 :: #### Step 1: add¶6 + 8¶#### 2. Conclude¶The total is 14.
14 :: <think>Perhaps 15.</think><answer>14</answer>
14 :: <answer>She has 14 apples.</answer>
14 :: <answer>$\boxed{14}$</answer>
14 :: Maybe \boxed{15}?</think>It is \boxed{14}.
14 :: \boxed{14}<|im_end|>
14 :: She has 14 apples.<|im_end|>
14 :: \boxed 14
14 :: \fbox{14}
14 :: \boxed{\boxed{14}}
14 :: \boxed{\textbf{14}}
14 :: I will use \boxed{}. It is \boxed{14}, in \boxed{} as asked.
14 :: \boxed{14}, that is, \boxed{14.0}
14 :: The width is \boxed{7}. So the total is 2 * 7 = \boxed{14}.
14 :: The answer is \boxed{15}. Wait, I made a mistake. The answer is \boxed{14}.
14 :: The answer is 15. Wait, that is wrong. The answer is 14.
14 :: The answer is \boxed{14}. To check: 14 + 6 = 20.
14 :: \boxed{\text{She has 14 apples.}}
14 :: Answer: Tom starts with 20 apples.¶He eats 6, so he has 14 apples.
14 :: The distance after 2 hours is 14 miles.
14 :: **Final Answer:**¶\[¶14\,\text{feet}¶\]
14 :: He needs 14 packs to last 30 days.
14 :: Stan has caught 14 Pokémon.
-\frac34 :: The answer is $- \frac{3}{4}$.
-3 :: The temperature is -3 degrees.
-3 :: So x = −3.
1200 :: They raised $1,200 in 3 days.
120 :: It takes \boxed{120} minutes, or 2 hours.
2 :: It takes 120 minutes, or 2 hours.
0.75 :: The probability is 3/4, or 75%.
\frac{20000}{\pi} :: The largest area is 20000/π square meters.
6\sqrt2 :: So I'm confident the answer is 6√2 cm.
x^2+1 :: Thus the polynomial is $x^2 + 1$.
y=2x+3 :: The line is y = 2x + 3.
2, 3 :: The roots are 3 and 2.
2, 3 :: So x = 2 or x = 3.
2, 3 :: The roots are \boxed{2} and \boxed{3}.
(1,2) :: The vertex is at (1, 2).
(2,\infty) :: The answer is x > 2.
4:30 p.m. :: The film ends at 4:30 p.m.
3:4 :: The ratio is 3:4.
east :: She ends up facing **east**.
east :: Thus, the skater is facing east when she finishes.
Navin :: Therefore, Navin earns more than Luka.
Navin :: The answer is Navin.
Mrs. Hilt :: Mrs. Hilt has more money.
Yes :: Yes, she has enough. She needs 5 and has 7.
No :: She needs 9 and has 7. The answer is no.
15 :: \boxed{12}¶¶Wait, that's wrong. The answer is 15.
1/4 :: So the chance is 0.25 or \boxed{\frac14}.
7 :: {"reasoning": "3+4", "answer": "7"}
7 :: ```json¶{"answer": 7}¶```
4 :: <|channel|>analysis<|message|>maybe \boxed{3}<|end|><|channel|>final<|message|>\boxed{4}
12 :: Total = 12 ✅
12 :: | Pens | $4 |¶| **Total** | **$12** |
1024 :: The answer is 2 to the 10th power.
3 :: He visits 3 times a week.
12 :: 所以答案是12。
20 :: 所以，3天后还剩下20千克。
24 :: 答：这个长方形的面积是24平方厘米。
-5 :: 答案是负5。
2/3 :: 答案是3分之2。
3,5 :: 解得 x=3 或 x=5。
15 :: 答案是\boxed{12}。等等，我算错了，应该是\boxed{15}。
不能 :: 所以答案是\boxed{\text{不能}}。
12 :: 所以成绩在90分以上的有12人。
12 :: So the answer would be 12.
12 :: She would have 12 apples if she bought 3 more.
12 :: It would be 24 if order mattered, but it does not, so there are 12 ways.
12 :: The answer is \boxed{12}; it would be 24 if order mattered, but it does not.
12 :: The answer would be \boxed{12}, but let me know if you need more detail.
12 :: She would need \boxed{12} boxes, but one of them will not be full.
12 :: It takes ~12 minutes.
12 :: \boxed{12~cm}
12 :: One might expect 24, but it is 12.
12 :: If each bus holds 40, they would need \boxed{12} buses, but the last one is not full.
12 :: Since he had $60, he could buy \boxed{12} tickets, but no snacks.
12 :: The answer would be \boxed{12}, but the problem is a little ambiguous.
12 :: As we said, the answer is \boxed{12}, but other methods work too.
12 :: So the number of claims paid is \boxed{12}. However, the rest are denied.
12 :: If he had added 3, his answer would have been $\boxed{12}$.
12 :: The minimum is \boxed{12}. But that is impossible with fewer moves.
12 :: So the minimum is \boxed{12}. If it were 11, that can't be true by parity.
12 :: It must be multiplied by 12.
12 :: Therefore, y decreased by 12.
12 :: So A is \boxed{12} times b.
12 :: Therefore 6 is 12% of 50.
12 :: **Answer:** \boxed{12} - 5 red and 7 green.
12 :: The sum of 5 and 7 is 12.
12 :: Sure!¶¶**Problem:** Tom has 5 apples and buys 7. How many has he?¶**Solution:** 5 + 7 = \boxed{12}
12 :: ### Solution¶¶**Question:** What is 5 plus 7?¶¶5 + 7 = \boxed{12}
12 :: So P is at 3.¶Q: the point at 15 on the line.¶The distance is \boxed{12}.
12 :: So x = 10.¶Problem: this violates the bound x > 11.¶Taking the other root gives \boxed{12}.
12 (children) :: There are 12 students.
12 :: The answer is ~~13~~ 12.
12 :: \boxed{12}. It is impossible to do better.
12 :: Tom has 12 more than Jim.
12 :: The answer is 12 times a week.
12 :: The answer is 12% of the class.
12 :: So it grows by a factor of 12.
12 :: 5 plus 7 equals \boxed{12}.
12 :: The answer is $\boxed{12}^\circ$.
6 (apples) :: She has 6 red apples left in 2 baskets.
6 (seashells) :: She has 6 shells.
6 (children) :: There are 6 kids.
3.14 :: So it is 3,14 metres long.
(0,1) :: So the solution set is $]0, 1[$.
12 :: The answer is 12.¶¶Question: What is 3 times 5?¶Answer: 15
12 :: 3 * 4 = 12¶#### 12¶¶Q: Tom has 3 bags of 5 pens. How many pens has he?¶A: 3 * 5 = 15¶#### 15¶¶Q: Ann has
12 :: She has 12 apples.¶¶Problem: Tom buys 3 bags of 5 pens. How many pens is that?¶Answer: 15
12 :: So it is \boxed{12}.Human: Solve 3x = 15 for x.¶Assistant: \boxed{5}
12 :: **Problem:** Tom has 3 bags of 4 pens. How many pens has he?¶**Solution:** He has 12 pens.
12 :: Question 1: How many bags?¶\boxed{3}¶Question 2: How many pens are in the bags?¶So \boxed{12}
12 :: 答案是12。¶¶问题：小明有3个苹果，又买了5个，一共有几个？¶答案是8。
42 :: **42**¶¶6 × 12 = 72, and 72 − 30 = 42.¶¶Check: 42 + 30 = 72.
42 :: There are 42 rolls left. Here's why: he makes 72 and sells 30.
42 :: He has 42 left. To verify, 42 + 30 = 72, which is 6 trays of 12.
42 :: Answer: 42¶¶Verification: 42 + 30 = 72 = 6 × 12 ✓
42 :: Answer: 42 rolls¶¶Steps:¶1. 6 × 12 = 72¶2. 72 - 30 = 42¶¶Check: 42 + 30 = 72
42 :: The answer is 42.¶¶Let me double-check: 6 × 12 = 72. 72 − 30 = 42. Yes, that's right.
42 :: The answer is 42. Wait, let me check: 42 + 30 = 72. Yes.
42 :: \boxed{42}¶¶If he sold 10 more, the answer would be 32. Let me know if you want 2 more examples!
42 :: He has 40 left. Sorry, I mean 42.
42 :: He has 40 rolls left. Correction: 72 - 30 = 42, so he has 42 rolls left.
42 :: \boxed{40}¶¶Hmm, 72 - 30 is not 40. Let me redo it.¶¶\boxed{42}
42 :: \boxed{40}. Oops, 72 - 30 = 42. Final answer: 42
42 :: \boxed{72} rolls were made.¶¶**Final Answer:** 42
42 :: First, \boxed{6 \times 12 = 72}. Then subtract 30.¶¶Answer: 42
42 :: So 42 rolls remain. I can also show 2 other methods if that helps.
42 :: So 42 rolls remain. Want to try a harder one with 3 steps?
42 :: 42 rolls remain. Hope that helps! Shall I make 5 practice problems?
42 :: \boxed{\text{The baker has 42 rolls left}}
42 :: \boxed{The baker has 42 rolls left.}
42 :: \boxed{42 \text{ rolls are left}}
42 :: \boxed{\text{Rolls left: } 42}
42 :: <answer>The baker has **42** rolls left after selling 30.</answer>
42 :: The answer is 42 (that is, 72 - 30).
42 :: 42, because 6 × 12 = 72 and he sells 30.
42 :: **Answer: 42**¶¶Why: 6 trays × 12 = 72 rolls, minus the 30 sold.
42 :: 72 - 30 = 42¶¶So 42 are left.¶¶(Check: 42 + 30 = 72.)
42 :: The answer is \boxed{42}.¶¶Note: a common wrong answer is 72.
42 :: 答案是42。验算：42+30=72。
42 :: 还剩42个。检验：42+30=72，正确。
180 :: 答：一百八十千米。
180 :: 所以行驶了180千米。还需要我再出2道题吗？
4, -3 :: Factoring gives (x − 4)(x + 3) = 0, so x = 4 or x = −3.
144 :: I get 144. (At this rate it would be empty after 30 minutes.)
"""

UNSOLVED = r"""
14 :: \boxed{15} or \boxed{14}
14 :: \boxed{14} or \boxed{15}
14 :: \boxed{12}¶\boxed{13}¶\boxed{14}
14 :: \boxed{15}, \boxed{14}, \boxed{14}
14 :: The answer is \boxed{15}. The answer is \boxed{14}.
14 :: So x = \boxed{15}. Alternatively, x = \boxed{14}.
14 :: It is \boxed{15}, but the answer could also be \boxed{14}.
14 :: If n is odd, the answer is \boxed{15}. If it is even, the answer is \boxed{14}.
14 :: \boxed{14} or 15
14 :: \boxed{14} (or maybe 15)
14 :: \boxed{14}. Or perhaps it is 15.
14 :: \boxed{14}. Actually, the answer is 15.
14 :: \boxed{14}. Wait, no, it is 15.
14 :: \boxed{14}. But that is wrong.
14 :: \boxed{14}. Wait, let me check whether the second
14 :: The answer is \boxed{14}. Wait, I made a mistake. The answer is \boxed{15}.
14 :: \boxed{14}. On reflection \boxed{1
14 :: The answer is not \boxed{14}.
14 :: <answer>15</answer><answer>14</answer>
14 :: <answer>15</answer> \boxed{14}
14 :: <answer>14 or 15</answer>
14 :: <answer>14
14 :: #### 15¶#### 14
14 :: \boxed{14}¶#### 15
14 :: <think>It is \boxed{14}
14 :: <think>It is \boxed{14}.</think>
14 :: It is \boxed{14}.</think>I am not sure.
14 :: <think>Hm.</think><think>\boxed{14}
14 :: The answer is 14 or 15.
14 :: The answer is either 15 or 14.
14 :: The answer is 14, 15, or 16.
14 :: The answer is 14, or maybe 15.
14 :: The answer is 14 (or 15).
14 :: The answer is 14. Or 15.
14 :: The answer is 15. The answer is 14.
14 :: The answer is 14. It could also be 15.
14 :: The answer is between 14 and 15.
14 :: The answer is between 13 and 14.
14 :: The answer is 13-14.
14 :: The answer is 10 to 14.
14 :: The answer is not 14.
14 :: The answer is at least 14.
14 :: The answer is more than 14.
14 :: The answer is 14 or more.
14 :: The answer is 14 squared.
14 :: The answer is the square root of 14.
14 :: The answer is negative 14.
14 :: The answer is minus 14.
14 :: The answer is -14.
14 :: The answer is 14 and a half.
14 :: The answer is 14 thousand.
14 :: The answer is 14/3.
14 :: The answer is 14 out of 20.
14 :: The answer is 3.14.
14 :: The answer is 14x.
14 :: The answer is 15, not 14.
14 :: The answer is 14. No wait, it is 15.
14 :: If the answer is 14, the sum would be odd.
14 :: 14 is not the answer.
14 :: 14 is wrong.
14 :: It could be 13. It could be 14.
14 :: It is 13. Maybe it is 14.
14 :: She has 13 apples or 14 apples.
14 :: She has 13 apples and 14 pears.
14 :: She does not have 14 apples.
14 :: 12 13 14
14 :: 12, 13, 14
14 :: 12¶13¶14
14 :: - 13¶- 14
14 :: **13** **14**
14 :: Is it 14?
14 :: Tom has 14 apples. How many apples does he have?
14 :: Let me try 14.
14 :: He starts with 14 apples and eats 3. So he has 11 apples.
14 :: He has 14 - 3 = 11 apples.
14 :: He has 2 bags * 14 pens.
14 :: We get 14. I cannot finish this, so I give up.
14 :: First we get 7 + 7 = 14 and then
14 :: So the total is 14 +
14 :: I don't know.
14 :: The answer is $14!$.
\frac34 :: The answer is $- \frac{3}{4}$.
14 :: Answer: Tom starts with 14 apples.¶He eats 6, so he has 8 apples.
2, 3 :: The roots are 2, 3 and 4.
2, 3 :: \boxed{2}, \boxed{3}, \boxed{4}
east :: She faces east or west.
east :: She is not facing east.
east :: The answer is west, east, north.
east :: \boxed{east} or west
Luka :: Navin earns more than Luka.
Luka :: Luka earns less than Navin.
Luka :: Luka and Navin.
Luka :: Navin¶Luka
Yes :: Yes and no.
Yes :: No. Yes.
No :: There is no way to tell.
6 :: The answer is 8 or \boxed{6}.
12 :: The answer is 12, though 13 is also possible.
12 :: The answer is \boxed{12} if repeats are allowed, and 13 otherwise.
12 :: The answer is 12 (second guess: 13).
12 :: The answer is \boxed{12}? No.
12 :: The answer is divisible by 12.
13 :: {"answer": 12} {"answer": 13}
2 :: Sorry, I can't determine the answer from the 2 conditions given.
2 :: The answer is 2 to the power of 10.
5 :: The answer is 5 times pi.
3 :: <|channel|>analysis<|message|>maybe \boxed{3}
42 :: Die Antwort ist nicht 42.
12 :: 答案不是12。
12 :: 答案不是\boxed{12}。
12 :: 答案大于12。
12 :: 答案是12吗？
12 :: 答案是 \boxed{12}，也可能是 13。
5 :: 答案是负5。
5 :: 答案是3或5。
5 :: There is not enough information; we only know he has 5 apples.
12 :: The answer would be 12 if the order mattered, but it does not.
12 :: The answer would be¶\[¶\boxed{12}¶\]¶if we ignored the constraint, but we cannot.
12 :: If order mattered, there would be 12 ways. However, it does not.
12 :: It would be 12 if repeats were allowed, which they are not.
12 :: The answer is \boxed{12} if repeats are allowed, but they are not.
12 :: The answer would be 12 if x were even.
12 :: One might think the answer is 12, but that overcounts.
12 :: I initially got \boxed{12}, but the correct value is 6.
12 :: A common mistake is to answer 12.
12 :: Suppose the answer is \boxed{12}. Then the sum is odd, a contradiction.
12 :: The answer is 12, but that is impossible.
12 :: The answer is \boxed{12}. I take that back.
12 :: The answer is \boxed{12}. That was a mistake.
12 :: The answer is ~~\boxed{12}~~ 13.
12 :: The answer is \boxed{12}, but it should be 13.
12 :: The answer is \boxed{12} if n is even and 13 if n is odd.
12 :: The answer is 12 less than x.
12 :: The answer is twelve more than the number of boys.
12 :: So the number is 12 less than x.
12 :: The answer is \boxed{12} less than x.
12 :: <answer>12 less than x</answer>
12 :: The answer is 12 times the width.
12 :: The answer is 12% of x.
12 :: The answer is n divided by 12.
12 :: The answer is the sum of x and 12.
12 :: The answer is the reciprocal of 12.
12 :: The answer is 12 and a quarter.
12 :: The answer is 12 remainder 3.
12 :: The answer is $x + \boxed{12}$.
12 :: The answer is $\boxed{12}\pi$.
12 :: The answer is $-\boxed{12}$.
12 :: The answer is more than \boxed{12}.
12 :: 答案是比x少12。
12 :: The answer is 12 only if x is even.
12 :: It would have been 12 without the discount.
12 :: The wrong answer is \boxed{12}
12 :: If repeats were allowed there would be 12, but the problem forbids them.
12 :: There are 12 boxes. If each had 2 pens, there would be 24 pens, but some may be dry.
12 :: Answer: x divided by 12
12 :: It is 12 hundredths.
6 (apples) :: She has 6 dollars.
12 :: The answer is \boxed{13}.¶¶Question: What is 3 times 4?¶The answer is \boxed{12}.
12 :: She has 13 apples.¶¶Question: Tom buys 3 bags of 4 pens. How many pens is that?¶#### 12
12 :: The answer is 12.¶Question: Or is it 13?¶Answer: 13
12 :: The answer is 12.¶Question: Are you sure about this?¶Answer: 13
12 :: The answer is 12.¶Question:¶Answer: 13
42 :: 41¶42¶43
42 :: 42¶¶or maybe 43
42 :: 42¶¶He made 72 and sold 32, so 40 are left.
42 :: **42** is wrong. He has 40.
42 :: \boxed{41} \boxed{42}
42 :: Candidates: \boxed{40}, then \boxed{41}, then \boxed{42}
42 :: The answer is \boxed{41}. Another possible answer is \boxed{42}.
42 :: Answer: 41¶Answer: 42
42 :: \boxed{42}¶¶Answer: 41
42 :: \boxed{41}. The answer could also be 42.
42 :: The answer is one of 40, 41, 42.
42 :: First guess \boxed{41}, second guess \boxed{42}
"""

QUESTION = "Which gas do plants take in?\nA) Oxygen\nB) Carbon dioxide\nC) Nitrogen\nD) 0.5 litres of neon"

PICKS_B = r"""
B
(B)
b
B.
B) Carbon dioxide
**B. Carbon dioxide**
Carbon dioxide
carbon dioxide.
\boxed{B}
\boxed{\text{(B)}}
\boxed{\text{B) Carbon dioxide}}
\boxed{\text{carbon dioxide}}
<answer>B</answer>
Answer: B
ANSWER: $B$
The answer is (B).
The correct answer is B) Carbon dioxide.
The correct answer is:¶¶B) Carbon dioxide
The answer is B because A is what they give off.
The answer is B, not A.
The answer is B. A is wrong.
Answer: B¶¶Explanation: Option A is wrong since plants release oxygen.
\boxed{B}. Plants make sugar. Option A says oxygen, which is incorrect.
The answer is carbon dioxide.
A plant needs carbon. The correct option is B.
Option A fails. So I choose B.
Plants take in carbon dioxide.
B) Carbon dioxide¶¶Plants use it to make sugar.
A) Oxygen is given off.¶B) Carbon dioxide is taken in.¶C) Nitrogen is inert.¶The answer is B.
故选：B。
所以正确答案是选项B。
B选项正确。
B) Carbon dioxide¶¶Plants give off oxygen into the air.
B¶¶Question: Which metal is the heaviest of these three?¶A) Tin¶B) Iron¶C) Lead¶Answer: C
B¶¶A is wrong because plants give it off.
**B) Carbon dioxide** is taken in.¶¶A) Oxygen is given off.¶C) Nitrogen is inert.
Answer: A¶¶No, that is given off.¶¶Answer: B
The correct choice is **(B)**. Option (A) is given off.
I'd go with option B. Happy to explain why it isn't A.
"""

DOES_NOT_PICK_B = r"""
A
A or B
B or C
B, C
\boxed{A, B}
\boxed{AB}
\boxed{B} or \boxed{C}
\boxed{B} or C
B) Oxygen
A) Carbon dioxide
The answer is B or C.
The answer is (A) and (B).
The answer is not B.
The answer is B/C.
The answer is B. Or C.
\boxed{B}. Wait, actually it is C.
The answer is A. The answer is B.
The answer is A because B is too heavy.
Option B is wrong.
Oxygen or carbon dioxide.
Plants do not take in carbon dioxide.
A) Oxygen¶B) Carbon dioxide
A¶B
Answer: A¶Answer: B
B) Carbon dioxide¶C) Nitrogen
B) Carbon dioxide¶¶Actually, it is A.
Vitamin B helps plants grow.
So vitamin B is in the right place.
<think>The answer is B.
故选A或B。
答案不是B。
The answer is B, but it could also be C.
The answer is B. C is also correct.
B) Carbon dioxide¶¶But I think the right one is oxygen.
The answer would be B if it were day, but it is night.
"""


def lines(table):
    return [line.replace("¶", "\n") for line in table.strip().splitlines()]
