/* Which frames are shown of a stack that has a runtime's: see `enum frame_choice`. */
#pragma once

#include "profile/system/resolver.h"

/* What one worker knows of one generation's locations. A zeroed one knows nothing. */
struct frame_folder {
    VEC(uint8_t) roles; /* by location id */
    VEC(const struct code_location *) locations;
};

void frame_folder_deinit(struct frame_folder *folder);

/* Removes frames from the resolver's stack. With FRAMES_SOURCE, returns the innermost frame of the
 * program's own language, if there is one. */
const struct code_location *frame_fold(struct frame_folder *folder,
                                       struct sample_resolver *resolver,
                                       const struct recorded_system *system,
                                       struct sample_stack *stack);
