/* Functions for made-up stacks to pass through. */
#define PART(name)                                                                                 \
    int name(volatile int *value);                                                                 \
    int name(volatile int *value)                                                                  \
    {                                                                                              \
        return *value + __LINE__ + *value;                                                         \
    }

PART(start_runtime)
PART(run_loop)
PART(call_builtin)
PART(sort_items)
PART(deflate)
PART(longest_match)
PART(embedder)
PART(PyRun_Script)
PART(PyArray_Sum)
