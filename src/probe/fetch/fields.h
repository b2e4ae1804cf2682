/* The fields of each of a spec's sites. */
#pragma once

#include "base/map.h"
#include "probe/fetch/fetch.h"

struct field_builder {
    struct probe_image *image;
    const struct probe_spec *spec;
    struct argument_outcome {
        size_t found, missed; /* counts of sites */
        struct error *first_miss;
        struct probe_site missed_at;
    } * outcomes;
    struct map said; /* the hashes of remarks */
};

void field_builder_init(struct field_builder *builder, struct probe_image *image,
                        const struct probe_spec *spec);
void field_builder_deinit(struct field_builder *builder);

/* Appends the fields for one site. A value that is not to be had there is left out. */
MUST_USE struct error *field_builder_add(struct field_builder *builder, struct probe_site *site,
                                         probe_field_vec *fields);
/* Fails if an argument was had at no site, and says where one was missed at some. */
MUST_USE struct error *field_builder_finish(struct field_builder *builder);

/* Whether the spec reads variables, which may need the function's frame. */
bool spec_reads_variables(const struct probe_spec *spec);
/* Whether every argument names one value, and that can be fetched at the site. */
bool spec_is_readable_at(struct probe_image *image, const struct probe_spec *spec,
                         struct probe_site *site);
