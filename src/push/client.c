#include "push/client.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/library.h"
#include "base/out.h"
#include "base/text.h"

#define CURL_DISABLE_TYPECHECK
#include <arpa/inet.h>
#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <strings.h>
#include <unistd.h>

#undef curl_easy_setopt
#undef curl_easy_getinfo

#define METHOD "/push.v1.PusherService/Push"
#define CONTENT_TYPE "application/proto"
#define FIRST_PAUSE_NS (250 * NS_PER_MS)
#define LONGEST_PAUSE_NS (60 * NS_PER_S)

enum {
    CONNECT_SECONDS = 10,
    REQUEST_SECONDS = 30,
    LONGEST_TOKEN = 16 << 10,
    MOST_ANSWER_BYTES = 400,
};

#define CURL_FUNCTIONS(X)                                                                          \
    X(curl_easy_cleanup)                                                                           \
    X(curl_easy_getinfo)                                                                           \
    X(curl_easy_init)                                                                              \
    X(curl_easy_perform)                                                                           \
    X(curl_easy_setopt)                                                                            \
    X(curl_easy_strerror)                                                                          \
    X(curl_free)                                                                                   \
    X(curl_slist_append)                                                                           \
    X(curl_slist_free_all)                                                                         \
    X(curl_url)                                                                                    \
    X(curl_url_cleanup)                                                                            \
    X(curl_url_get)                                                                                \
    X(curl_url_set)

struct libcurl {
#define MEMBER(name) LIBRARY_FUNCTION(name);
    CURL_FUNCTIONS(MEMBER)
};

struct push_client {
    struct libcurl curl;
    CURL *handle;
    struct curl_slist *headers;
    char *url, *token;
    const char *token_file;
    struct out answer, problem;
    char failure[CURL_ERROR_SIZE];
    _Atomic uint64_t deadline;
};

#define SET(client, option, value) (client)->curl.curl_easy_setopt((client)->handle, option, value)

void push_client_destroy(struct push_client *client)
{
    if (!client)
        return;
    if (client->handle) {
        client->curl.curl_easy_cleanup(client->handle);
        client->curl.curl_slist_free_all(client->headers);
    }
    free(client->url);
    free(client->token);
    out_deinit(&client->answer);
    out_deinit(&client->problem);
    free(client);
}

static bool fits_a_header(const char *text)
{
    for (const char *at = text; *at; at++)
        if (*at <= ' ' || *at > '~')
            return false;
    return *text && strlen(text) <= LONGEST_TOKEN;
}

static char *without_prefix(char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) ? text : text + strlen(prefix);
}

static struct error *set_token(struct push_client *client, char *text, const char *origin)
{
    char *token = text_unquote(without_prefix(text, "\xef\xbb\xbf"));
    token = text_trim(without_prefix(token, "Bearer "));
    if (!fits_a_header(token))
        return error_new("%s holds no token; expected one word, or USER:PASSWORD", origin);
    free(client->token);
    client->token = xstrdup(token);
    bool has_user = strchr(token, ':');
    SET(client, CURLOPT_HTTPAUTH, has_user ? CURLAUTH_BASIC : CURLAUTH_BEARER);
    SET(client, has_user ? CURLOPT_USERPWD : CURLOPT_XOAUTH2_BEARER, token);
    return NULL;
}

/* For each request, since tokens are rotated. A pipe can be read only once. */
static struct error *read_token_file(struct push_client *client)
{
    const char *path = client->token_file;
    if (!path)
        return NULL;
    struct stat status;
    if (stat(path, &status) < 0) /* the name may be the token, typed by mistake */
        return error_errno(errno, "--push-token-file: cannot open the file");
    AUTO_CLOSE int fd = -1;
    if (S_ISFIFO(status.st_mode) && !client->token) {
        client->token_file = NULL;
        if ((fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
            return error_errno(errno, "cannot open %s", path);
    } else {
        TRY(file_open_regular(path, &fd, &status));
    }
    /* Not on the stack, which a recording of whole CPUs may keep. */
    AUTO_FREE char *text = NEW_ARRAY(char, LONGEST_TOKEN + 2);
    size_t size = 0;
    for (ssize_t more; (more = read(fd, text + size, LONGEST_TOKEN + 1 - size)) > 0;)
        size += (size_t)more;
    struct error *error = set_token(client, text, path);
    explicit_bzero(text, size);
    return error;
}

/* Out of the environment, where the command and `ps e` would find it. */
static struct error *take_token_variable(struct push_client *client)
{
    char *value = getenv(PUSH_TOKEN_VARIABLE);
    if (!value || !*value)
        return NULL;
    size_t length = strlen(value);
    struct error *error = client->token_file ? NULL : set_token(client, value, PUSH_TOKEN_VARIABLE);
    explicit_bzero(value, length);
    unsetenv(PUSH_TOKEN_VARIABLE);
    return error;
}

static char *url_part(const struct libcurl *curl, CURLU *url, CURLUPart part)
{
    char *text = NULL;
    char *copy = curl->curl_url_get(url, part, &text, 0) == CURLUE_OK ? xstrdup(text) : NULL;
    curl->curl_free(text);
    return copy;
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    return !strcasecmp(host, "localhost") || text_equals(host, "[::1]") ||
           (inet_pton(AF_INET, host, &address) == 1 &&
            ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

/* The messages do not repeat the text, which may hold a password. */
static struct error *set_url(struct push_client *client, const char *typed)
{
    const struct libcurl *curl = &client->curl;
    AUTO_FREE char *copy = xstrdup(typed);
    CURLU *url = curl->curl_url();
    bool parsed = curl->curl_url_set(url, CURLUPART_URL, text_trim(copy), 0) == CURLUE_OK;
    AUTO_FREE char *scheme = url_part(curl, url, CURLUPART_SCHEME);
    AUTO_FREE char *host = url_part(curl, url, CURLUPART_HOST);
    AUTO_FREE char *whole = url_part(curl, url, CURLUPART_URL);
    curl->curl_url_cleanup(url);
    if (!parsed || !whole || (!text_equals(scheme, "http") && !text_equals(scheme, "https")))
        return error_usage("--push: expected a URL such as https://pyroscope.example.com");
    if (strpbrk(whole, "@?#"))
        return error_usage("--push: the process list shows the URL, so it takes no user, password "
                           "or query; use --push-token-file or " PUSH_TOKEN_VARIABLE);
    if (is_loopback(host))
        SET(client, CURLOPT_NOPROXY, "*");
    else if (client->token && text_equals(scheme, "http"))
        return error_usage("--push: http would show the token to the network; use https");
    for (size_t length = strlen(whole); whole[length - 1] == '/';)
        whole[--length] = '\0';
    client->url = xasprintf("%s%s", whole, text_ends_with(whole, METHOD) ? "" : METHOD);
    SET(client, CURLOPT_URL, client->url);
    return NULL;
}

static struct error *set_headers(struct push_client *client, const char *tenant)
{
    if (tenant && !fits_a_header(tenant))
        return error_usage("--push-tenant: expected one word");
    AUTO_FREE char *scope = tenant ? xasprintf("X-Scope-OrgID: %s", tenant) : NULL;
    const char *headers[] = {"Content-Type: " CONTENT_TYPE "", "Connect-Protocol-Version: 1",
                             "Expect:", scope};
    for (size_t i = 0; i < COUNT_OF(headers) && headers[i]; i++)
        client->headers = client->curl.curl_slist_append(client->headers, headers[i]);
    SET(client, CURLOPT_HTTPHEADER, client->headers);
    SET(client, CURLOPT_USERAGENT, "sonde/" SONDE_VERSION);
    return NULL;
}

static size_t take_answer(char *bytes, size_t size, size_t count, void *context)
{
    struct push_client *client = context;
    size_t room = MOST_ANSWER_BYTES + LONGEST_TOKEN - client->answer.length;
    out_bytes(&client->answer, bytes, MIN(size * count, room));
    return size * count;
}

static int is_out_of_time(void *context, curl_off_t down_total, curl_off_t down,
                          curl_off_t up_total, curl_off_t up)
{
    const struct push_client *client = context;
    return clock_ns(CLOCK_MONOTONIC) >= client->deadline;
}

struct error *push_client_create(const struct push_options *options, struct push_client **created)
{
#define SYMBOL(name) LIBRARY_SYMBOL(struct libcurl, name),
    static const struct library_symbol symbols[] = {CURL_FUNCTIONS(SYMBOL)};
    AUTO_PTR(push_client_destroy) struct push_client *client = NEW(struct push_client);
    client->token_file = options->token_file;
    client->deadline = UINT64_MAX;
    TRY(library_load("libcurl.so.4", "libcurl4", symbols, COUNT_OF(symbols), &client->curl));
    if (!(client->handle = client->curl.curl_easy_init()))
        return error_new("cannot start libcurl");
    TRY(take_token_variable(client));
    TRY(read_token_file(client));
    TRY(set_url(client, options->url));
    TRY(set_headers(client, options->tenant));
    if (options->ca_file) {
        AUTO_CLOSE int fd = -1;
        TRY(file_open_regular(options->ca_file, &fd, &(struct stat){0}));
        SET(client, CURLOPT_CAINFO, options->ca_file);
        SET(client, CURLOPT_CAPATH, NULL);
    }
    SET(client, CURLOPT_NOSIGNAL, 1L);
    SET(client, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    SET(client, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
    SET(client, CURLOPT_ERRORBUFFER, client->failure);
    SET(client, CURLOPT_WRITEFUNCTION, take_answer);
    SET(client, CURLOPT_WRITEDATA, client);
    SET(client, CURLOPT_XFERINFOFUNCTION, is_out_of_time);
    SET(client, CURLOPT_XFERINFODATA, client);
    SET(client, CURLOPT_NOPROGRESS, 0L);
    *created = STEAL(client);
    return NULL;
}

const char *push_client_url(const struct push_client *client)
{
    return client->url;
}

uint64_t push_next_pause(uint64_t pause, const struct push_reply *reply)
{
    pause = MAX(MAX(pause * 2, FIRST_PAUSE_NS), reply->retry_after);
    /* A fleet that lost its server at one moment should not come back at one moment. */
    return MIN(pause + arc4random_uniform((uint32_t)(FIRST_PAUSE_NS / 2)), LONGEST_PAUSE_NS);
}

void push_client_give_up_at(struct push_client *client, uint64_t time)
{
    client->deadline = time;
}

/* A server may quote the request's header, where a user and password are in base64. */
static void quote_answer(struct push_client *client)
{
    const char *answer = out_peek(&client->answer);
    const char *secret = client->token ? strrchr(client->token, ':') : NULL;
    secret = secret ? secret + 1 : client->token;
    if (!*answer || (secret && (strstr(answer, secret) || strcasestr(answer, "Basic "))))
        return;
    out_string(&client->problem, ": ");
    out_text_bytes(&client->problem, answer, MIN(strcspn(answer, "\r\n"), MOST_ANSWER_BYTES));
}

static enum push_outcome judge_answer(struct push_client *client, long status)
{
    const char *type = NULL;
    client->curl.curl_easy_getinfo(client->handle, CURLINFO_CONTENT_TYPE, &type);
    /* A login page also says 200. */
    if (status == 200 && (type ? !text_after(type, "text/") : !client->answer.length))
        return PUSH_DELIVERED;
    out_printf(&client->problem, "the server answered %ld", status);
    if (status == 401 || status == 403) {
        out_string(&client->problem,
                   "; check --push-token-file or " PUSH_TOKEN_VARIABLE ", and --push-tenant");
        return PUSH_UNREACHABLE;
    }
    bool refused = status == 400 || status == 413 || status == 422;
    if (refused || status == 408 || status == 429 || status >= 500) {
        quote_answer(client);
        return refused ? PUSH_REFUSED : PUSH_BUSY;
    }
    out_string(&client->problem, ", as Pyroscope does not; check the URL");
    return PUSH_UNREACHABLE;
}

struct push_reply push_client_send(struct push_client *client, const void *body, size_t size)
{
    struct push_reply reply = {.outcome = PUSH_UNREACHABLE};
    client->answer.length = client->problem.length = 0;
    SET(client, CURLOPT_POSTFIELDS, body);
    SET(client, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
    AUTO_PTR(error_free) struct error *error = read_token_file(client);
    CURLcode code = error ? CURLE_OK : client->curl.curl_easy_perform(client->handle);
    if (error) {
        out_string(&client->problem, error->message);
    } else if (code == CURLE_ABORTED_BY_CALLBACK) {
        out_string(&client->problem, "the server did not answer in time");
    } else if (code) {
        out_text(&client->problem,
                 *client->failure ? client->failure : client->curl.curl_easy_strerror(code));
        if (code == CURLE_PEER_FAILED_VERIFICATION)
            out_string(&client->problem, "; if you trust its signer, name that with --push-ca");
    } else {
        curl_off_t seconds = 0;
        client->curl.curl_easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &reply.status);
        client->curl.curl_easy_getinfo(client->handle, CURLINFO_RETRY_AFTER, &seconds);
        reply.retry_after = (uint64_t)MIN(MAX(seconds, 0), INT32_MAX) * NS_PER_S;
        reply.outcome = judge_answer(client, reply.status);
    }
    reply.problem = out_peek(&client->problem);
    return reply;
}
