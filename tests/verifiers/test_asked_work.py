"""An answer must do what the question asks. The cases are model-labelled."""

import pytest

from passband import verify

# question :: gold :: right answers :: answers of the gold's value, or near it, that are wrong
CASES = r"""
Compute $2^{10}-24$. :: 1000 :: 1,000 ; 1000.0 ; 2^{10}-24=1000 :: 2^{10}-24+0 ; 1024-24 ; -24+2^{10}
Compute $2^{10}-24$. :: 1000 :: 1e3 :: x=(2^{10}-24) ; 2^{10}-24=2^{10}-24 ; 4^5-24
What is 123 times 456? :: 56088 :: 56,088 :: 123 \times 456 ; 456 \cdot 123 + 7 - 7
What is the sum of twelve and thirty? :: 42 :: 42.0 :: 12+30
What is 15% of 80? :: 12 :: 12.00 :: 0.15 \cdot 80
What is the square root of 144? :: 12 :: 12.0 :: \sqrt{144} ; 144^{0.5}
计算 3+4×5 :: 23 :: 23.0 :: 4 \times 5+3
Evaluate $x^2+1$ when $x=3$. :: 10 :: 10.0 :: 3^2+1
How many subsets has a set of 10 things, each in 2 states? :: 1024 :: 2^{10} :: 2^{10}+1
Compute the number of ways to choose 3 of 10 people. :: 120 :: \binom{10}{3} :: 12000\%
A square has side $5$. Find its height. :: 5 :: 5.0 ; \sqrt{25} :: 5+0 ; \frac{5}{1} ; -(-5)
Find $b$ in terms of $m$. :: m :: b=m :: \frac{2(m)}{2} ; m+\pi-\pi
Which is larger, $2^{10}$ or $10^3$? :: 1024 :: 2^{10} :: 10^3
Factor $x^2+5x+6$. :: (x+2)(x+3) :: (3+x)(x+2) :: 6+5x+x^2 ; 1(x^2+5x+6) ; x(x+5)+6 ; x(x+5+6/x)
Factor $4y^2-25$. :: (2y-5)(2y+5) :: (2y+5)(2y-5) :: 4(y^2-6.25)
How far? Give metres. :: 22 :: 22 \text{ m} :: 22 \text{ km}
Factor completely: 2x^3 - 2x :: 2x(x-1)(x+1) :: 2(x+1)(x-1)x :: 2x(x^2-1)
Factor $x^2+2x+1$. :: (x+1)^2 :: (x+1)(x+1) :: 1+2x+x^2
Find the prime factorization of 360. :: 2^3 \cdot 3^2 \cdot 5 :: 2*2*2*3*3*5 :: 360 ; 36 \cdot 10
Expand $(x+2)(x+3)$. :: x^2+5x+6 :: 6+5x+x^2 :: (x+3)(x+2) ; x^2+2x+3x+6
Simplify $(2x+3)+(4x-1)$. :: 6x+2 :: 2+6x ; 2(3x+1) :: 4x+2x+3-1 ; 6x+3-1
Simplify $\frac{x^2-1}{x-1}$. :: x+1 :: 1+x :: \frac{1-x^2}{1-x} ; \frac{(x-1)(x+1)}{x-1} ; (x^2-1)(x-1)^{-1}
Simplify $\sqrt{12}$. :: 2\sqrt3 :: \sqrt3 \cdot 2 :: \sqrt{12} ; \sqrt{4 \cdot 3} ; 12^{0.5} ; \sqrt2\sqrt6
Rationalize $\frac{1}{\sqrt2}$. :: \frac{\sqrt2}{2} :: \frac12\sqrt2 :: \frac{1}{\sqrt{2}} ; 2^{-1/2}
Find $\sin 45^\circ$. :: \frac{\sqrt2}{2} :: \frac{1}{\sqrt2} :: \sin(45^\circ) ; \cos 45^\circ
Simplify 36/48 to lowest terms. :: \frac34 :: 3/4 ; \frac{36}{48}=\frac34 :: \frac{18}{24} ; 0.75
Find the probability. :: \frac38 :: 0.375 ; \frac{6}{16} ; 37.5\% :: 0.38
Express 0.375 as a common fraction. :: \frac38 :: 3/8 ; \frac38=0.375 :: 0.375 ; \frac{375}{1000} ; 37.5\%
What fraction equals $0.\overline{3}$? :: \frac13 :: 1/3 :: 0.\overline{3}
Write 3/8 as a decimal. :: 0.375 :: .375 :: \frac38
Give the answer as a fraction or a decimal. :: 0.375 :: \frac38 :: 0.37
Write 7/2 as a mixed number. :: 3\frac12 :: 3 1/2 :: \frac72 ; 3.5
Write 0.25 as a percent. :: 25\% :: 25 :: 0.25 ; \frac14
Write 45000 in scientific notation. :: 4.5 \times 10^4 :: 4.5e4 :: 45000 ; 45 \times 10^3
Convert $30^\circ$ to radians. :: \frac{\pi}{6} :: \pi/6 :: 30^\circ
An angle is $30^\circ$. Find its twin, in degrees. :: 30^\circ :: 30 :: \frac{\pi}{6}
Write $2x-y+3=0$ in slope-intercept form. :: y=2x+3 :: y=3+2x ; 2x+3 :: 2x-y+3=0 ; y-2x=3
Convert 3 hours to minutes. :: 180 minutes :: 180 ; 180 \text{ min} :: 3 \text{ hours}
How many minutes does the trip take? :: 150 :: 150 \text{ minutes} ; 150 \text{ min} :: 150 \text{ hours}
How many minutes does the trip take? :: 150 :: 150.0 :: 150 \text{ km} ; 150\% ; \$150
Find his speed in miles per hour. :: 4 :: 4 \text{ mph} :: 4 \text{ km/h} ; 4 \text{ miles per minute}
What is the area, in square feet? :: 12 :: 12 \text{ ft}^2 :: 12 \text{ square inches} ; 12 \text{ kg}
How many rolls are left? :: 42 :: 42 \text{ rolls} :: 4200\% ; 42\% ; 42 \text{ kg} ; 42^\circ
What percent is left? :: 42 :: 42\% :: 4200\%
How many gallon jugs hold 8 quarts? :: 2 :: 2 \text{ jugs} ; 2 \text{ gallons} :: 2 \text{ hours}
Round 3.14159 to the nearest hundredth. :: 3.14 :: 3.140 :: 3.14159 ; 3.1
Find the chance, to two decimal places. :: \frac{5}{12} :: 0.42 :: 0.41 ; 0.4 ; 0.424
Find the chance, to two decimal places. :: 0.42 :: \frac{5}{12} ; 0.417 :: 0.41 ; 0.426
Find the area to the nearest whole number. :: 25\pi :: 79 :: 78
Find the area to the nearest whole number. :: 79 :: 79.0 :: 78.6
Give the mass to 2 significant figures. :: 2680 :: 2700 ; 2.7 \times 10^3 :: 2600 ; 3000
Give the depth to two significant figures. :: 2.7e-5 :: 2.68 \times 10^{-5} :: 2.64 \times 10^{-5} ; 3 \times 10^{-5}
Approximately what percent is lost? :: 117.95\% :: 118\% :: 120\%
How deep is it? :: 0.666 :: \frac23 :: 0.6667
Order a, b and c from smallest to largest. :: b<a<c :: b, a, c :: c, a, b
Find the equation of the locus. :: y+1=2x^2 :: 2x^2-1 :: 2x^2+1
Find the greatest common divisor of 84 and 126. :: 42 :: 42.0 :: \gcd(84, 126)
How many are left if 100 eggs are packed in dozens? :: 4 :: 4 \text{ eggs} :: 100 \bmod 12
Let $A=\{1,2\}$ and $B=\{2,3\}$. Find $A\cap B$. :: \{2\} :: \{2.0\} :: \{1,2\}\cap\{2,3\}
What is half of 84? :: 42 :: 42.0 :: 84/2
Write $x^2+6x+5$ in vertex form. :: (x+3)^2-4 :: -4+(3+x)^2 :: x(x+6)+5
Find the partial fractions of $\frac{1}{x(x+1)}$. :: \frac1x-\frac1{x+1} :: \frac{-1}{x+1}+\frac1x :: \frac{1}{x^2+x}
Find $\int \sin 2x\,dx$. :: -\frac12\cos 2x + C :: \sin^2 x + C :: \cos^2 x + C ; \sin^2 x
Which player wins, first or second? :: \text{first} :: \text{The first player} :: \text{first or second player}
Solve $\tan x = -1$. :: x = k\pi - \frac{\pi}{4} :: \frac{3\pi}{4}+n\pi :: \frac{3\pi}{4}+2k\pi ; \frac{\pi}{4}+k\pi
Find the area of $n$ unit circles. :: n\pi :: \pi n :: (n+1)\pi ; -n\pi
Find all pairs $(k, l)$. :: (3x, 1-5x) :: (3t, 1-5t) :: (3k, 1-5k)
"""


@pytest.mark.parametrize(
    ("question", "gold", "right", "wrong"), [line.split(" :: ") for line in CASES.strip().splitlines()]
)
def test_an_answer_does_what_was_asked(question, gold, right, wrong):
    answers = [*right.split(" ; "), *wrong.split(" ; ")]
    solved = [answer for answer in answers if verify(f"\\boxed{{{answer}}}", gold, prompt=question)]
    assert solved == right.split(" ; ")


def test_an_option_is_not_picked_by_copying_the_question():
    question = "Compute $\\binom{8}{2}$.\nA) 16\nB) 28\nC) **"
    assert verify("\\boxed{28}", "B", prompt=question)
    assert verify("The answer is B, $\\binom{8}{2}$.", "B", prompt=question)
    assert not verify("\\boxed{\\binom{8}{2}}", "B", prompt=question)
    assert not verify("The answer is $\\binom{8}{2}+0$.", "B", prompt=question)
    assert not verify("\\boxed{}", "C", prompt=question)


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        ("A side is 6 m. What is the area in square metres?", "m²", "m³"),
        (r"A side is 6 cm. Find the area in $\text{cm}^2$.", "square centimeters", "cm"),
        ("A side is 6 meters. Find the area, in meters.", "m^2", "m^3"),
        ("A car drives for 3 hours. Find the distance in km.", "km", "hours"),
        ("A box is 3 cm high. Find the volume in milliliters.", "cm^3", "cm^2"),
    ],
)
def test_a_unit_of_another_power_or_dimension_contradicts_the_question(question, right, wrong):
    assert verify(f"The answer is 36 {right}.", "36", prompt=question)
    assert not verify(f"The answer is 36 {wrong}.", "36", prompt=question)
