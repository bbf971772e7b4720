/* A library that misbehaves as drivers do, for the tests of `ur conform`.
 *
 * FAULT says how. FAULT_AT says when: "load", "exit", or the number of the run of a case, counted from 1
 * over all processes in the file FAULT_COUNTER. With "load" the library stands in for a driver; otherwise
 * it is preloaded, and notices a case by the name that the case's thread is given.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static int is_set_to(const char *variable, const char *value) {
    const char *found = getenv(variable);
    return found && strcmp(found, value) == 0;
}

static void misbehave(void) {
    printf("the driver's last words <&\"]]> \x01\x1b[31m\xff\xef\xbf\xbf caf\xc3\xa9\n");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (is_set_to("FAULT", "crash")) {
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    if (is_set_to("FAULT", "kill")) raise(SIGKILL);
    if (is_set_to("FAULT", "exit")) exit(0);
    fprintf(stderr, "process %d is stuck\n", getpid());
    if (is_set_to("FAULT", "stop")) raise(SIGSTOP);
    for (;;) pause();
}

__attribute__((constructor)) static void on_load(void) {
    if (is_set_to("FAULT_AT", "load")) misbehave();
}

int pthread_setname_np(pthread_t thread, const char *name) {
    (void)thread;
    if (!strchr(name, '/')) return 0;
    int counter = open(getenv("FAULT_COUNTER"), O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (write(counter, "x", 1) != 1) abort();
    long run = lseek(counter, 0, SEEK_CUR);
    close(counter);

    /* More than a pipe holds, a line that looks like a result, and no line break at the end. */
    for (int line = 0; line < 3000; line++) fprintf(line % 2 ? stdout : stderr, "chatter in run %ld, at length\n", run);
    printf("{\"Failed\":\"chatter\"}\nchatter");
    char number[32];
    snprintf(number, sizeof number, "%ld", run);
    if (is_set_to("FAULT_AT", number)) misbehave();
    if (is_set_to("FAULT_AT", "exit")) atexit(misbehave);
    return 0;
}
