#include "profile/comparison/student_t.h"

#include <math.h>

enum {
    BISECTIONS = 50
};

/* The chance that |t| is below sqrt(degrees) * tan(angle): a finite series in the cosine. */
static double chance_within(double angle, unsigned degrees)
{
    double cosine = cos(angle), sum = 0, term = degrees % 2 ? cosine : 1;
    for (unsigned power = degrees % 2; power + 2 <= degrees; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    return degrees % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double student_t_like(double z, unsigned degrees)
{
    double low = 0, high = M_PI_2, wanted = erf(z / M_SQRT2);
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(chance_within(middle, degrees) < wanted ? &low : &high) = middle;
    }
    return sqrt(degrees) * tan(low);
}
