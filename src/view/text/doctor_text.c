#include "view/text/doctor_text.h"

#include "base/json.h"

enum {
    TOPIC_WIDTH = 16
};

void diagnosis_put_text(struct out *out, const struct diagnosis *diagnosis)
{
    VEC_FOREACH (finding, &diagnosis->findings) {
        out_textf(out, "%-4s%-*s%s\n", finding->ok ? "ok" : "NO", TOPIC_WIDTH, finding->topic,
                  finding->detail);
        if (finding->remedy)
            out_textf(out, "    %*sremedy: %s\n", TOPIC_WIDTH, "", finding->remedy);
    }
}

void diagnosis_put_json(struct out *out, const struct diagnosis *diagnosis)
{
    struct json json = {.out = out, .style = JSON_SPACED};
    json_array(&json, NULL);
    json_lines(&json, "\n");
    VEC_FOREACH (finding, &diagnosis->findings) {
        json_object(&json, NULL);
        json_lines(&json, "\n\t");
        json_optional(&json, "topic", finding->topic);
        json_optional(&json, "detail", finding->detail);
        json_optional(&json, "remedy", finding->remedy);
        json_bool(&json, "ok", finding->ok);
        out_char(out, '\n');
        json_end(&json);
    }
    json_finish(&json, "\n");
}
