/* The files that a command or a process runs: its program first, then its libraries. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

/* The program that a command names, by PATH; for a script, its interpreter. NULL if there is none.
 */
const char *command_program(const char *command, struct arena *arena);
/* Appends the libraries that the program will load as it starts. Its dynamic linker is asked. */
void program_libraries(const char *program, struct arena *arena, string_vec *paths);
/* Appends the files that a process has code from, as this process can reach them. */
MUST_USE struct error *process_files(int pid, struct arena *arena, string_vec *paths);
