/* Student's t distribution. */
#pragma once

/* The t that, with so many degrees of freedom, is as unlikely as `z` normal standard errors. */
double student_t_like(double z, unsigned degrees);
