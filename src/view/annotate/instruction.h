/* An annotated instruction as text, for every view that lists code. */
#pragma once

#include "annotate/annotation.h"

/* Appends "call   1030 <strlen@plt>", escaped as by out_text(). */
void annotation_write_instruction(struct out *out, const struct annotation *annotation,
                                  const struct annotated_instruction *instruction);
/* Its parts: all before the target, and "strlen@plt" or "main+0x1c" if there is a name. */
void annotation_write_mnemonic(struct out *out, const struct annotated_instruction *instruction);
void annotation_write_target_name(struct out *out, const struct annotated_instruction *instruction);
