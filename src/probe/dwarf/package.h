/* Split DWARF in a .dwp, which libdw reads only from version 0.191 on. */
#pragma once

#include "probe/image.h"

/* Makes libdw find a skeleton's split unit, if the program has a package that holds it. This must
 * come before libdw is first asked for it. */
void package_offer_unit(struct probe_image *image, Dwarf_Die *skeleton);
void package_close(struct split_package *package);
