#define PART 2
#include "probe_namesakes.h"
