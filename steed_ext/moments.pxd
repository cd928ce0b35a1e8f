from libc.math cimport NAN, isfinite, sqrt
from libc.stdint cimport int64_t, uint8_t

from steed_ext.intrinsics cimport as_word
from steed_ext.kinds cimport FLOAT, NIL, OUT_OF_RANGE


cpdef enum:
    VARIANCE, DEVIATION, COVARIANCE, CORRELATION

# Sums of the distances from a centre, and of their products. The centre moves to the mean
# whenever the count doubles, so that nothing large is ever cancelled, and no row needs a division.
cdef struct Spread:
    int64_t count
    double centre_x, centre_y, x, y, xx, yy, xy


cdef inline void move_centre(Spread* s, double x, double y) noexcept nogil:
    cdef double dx = x - s.centre_x, dy = y - s.centre_y
    cdef double sum_x = s.x - s.count * dx, sum_y = s.y - s.count * dy
    s.xx -= dx * (s.x + sum_x)
    s.yy -= dy * (s.y + sum_y)
    s.xy -= dx * s.y + dy * sum_x
    s.centre_x, s.centre_y, s.x, s.y = x, y, sum_x, sum_y


cdef inline void add_spread(Spread* s, Spread other) noexcept nogil:
    if s.count == 0:
        s[0] = other
        return
    cdef double count = s.count + other.count
    move_centre(
        s,
        s.centre_x + (s.x + other.x + other.count * (other.centre_x - s.centre_x)) / count,
        s.centre_y + (s.y + other.y + other.count * (other.centre_y - s.centre_y)) / count,
    )
    move_centre(&other, s.centre_x, s.centre_y)
    s.count += other.count
    s.x += other.x
    s.y += other.y
    s.xx += other.xx
    s.yy += other.yy
    s.xy += other.xy


cdef inline uint8_t statistic_of(
    Spread s, int statistic, bint of_sample, int64_t* word
) noexcept nogil:
    """Sets the result's word, and returns its tag."""
    if s.count <= of_sample:
        return NIL
    if isfinite(s.x) and isfinite(s.y) and not (isfinite(s.xx) and isfinite(s.yy)):
        return OUT_OF_RANGE
    cdef double xx = s.xx - s.x * (s.x / s.count), yy = s.yy - s.y * (s.y / s.count)
    cdef double xy = s.xy - s.x * (s.y / s.count), count = s.count - of_sample, value
    if statistic == COVARIANCE:
        value = xy / count
    elif statistic == CORRELATION:
        # One root rounds less than two, but the product can be out of range.
        value = sqrt(xx * yy) if 1e-300 < xx * yy < 1e300 else sqrt(xx) * sqrt(yy)
        value = max(min(xy / value, 1.0), -1.0) if xx > 0 and yy > 0 else NAN
    else:
        value = 0.0 if xx < 0 else xx / count
    word[0] = as_word(sqrt(value) if statistic == DEVIATION else value)
    return FLOAT
