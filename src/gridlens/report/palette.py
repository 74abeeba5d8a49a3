"""The colours of every report: Okabe and Ito's set, which stays distinct under colour blindness."""

BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
ORANGE = "#E69F00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
INK = "#1C2530"
GREY = "#8793A0"
FAINT = "#E3E7EC"

SERIES = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, INK, GREY)
"""For traces that have no meaning of their own, in order."""

BAD = VERMILION
