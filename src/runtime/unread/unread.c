/* The runtimes that are recognised only so that the verdict can say what is missing. */
#include "runtime/runtime.h"

const struct runtime php_runtime = {
    .name = "PHP",
    .files = (const char *const[]){"php", "php[0-9]*", "php-fpm*", "php-cgi*", "libphp*", NULL},
    .unseen_remedy = "sonde does not read PHP's frames; phpspy and Excimer do",
};

const struct runtime ruby_runtime = {
    .name = "Ruby",
    .files = (const char *const[]){"ruby", "ruby[0-9]*", "libruby*", NULL},
    .unseen_remedy = "sonde does not read Ruby's frames; rbspy and Vernier do",
};
