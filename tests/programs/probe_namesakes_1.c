#define PART 1
#include "probe_namesakes.h"
