/* Makes a process see a host of 64 cores, as one in a container with a CPU quota does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

int get_nprocs(void) { return 64; }
int get_nprocs_conf(void) { return 64; }

long sysconf(int name) {
  if (name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF) return 64;
  return ((long (*)(int))dlsym(RTLD_NEXT, "sysconf"))(name);
}

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set) {
  CPU_ZERO_S(size, set);
  for (int core = 0; core < 64; core++) CPU_SET_S(core, size, set);
  return 0;
}
