/* What `doctor` prints. */
#pragma once

#include "base/out.h"
#include "event/diagnosis.h"

void diagnosis_put_text(struct out *out, const struct diagnosis *diagnosis);
void diagnosis_put_json(struct out *out, const struct diagnosis *diagnosis);
