/* Workers number tasks, stacks and entries as they meet them, so the numbers differ from run to
 * run. An output that shows them needs an order that follows from the contents alone. */
#pragma once

#include "profile/profile.h"

/* Renumbers them. Nothing can be added to the profile afterwards. */
void profile_order_canonically(struct profile *profile);
