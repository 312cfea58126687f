"""The constants that the cochlea's operator and its two implementations share."""

#: The outer and middle ear's two sections. They take part in the gain control but are no columns of the output.
FRONT_TAPS = 2
#: The cap on a gain stage's state.
MOST_DAMPING = 0.9
#: Both implementations keep every channel in registers, and their code grows with the count.
MOST_CHANNELS = 512
