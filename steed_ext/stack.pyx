"""How much stack there is. Python counts its own frames, and takes the stack to be large."""

cdef extern from "Python.h":
    size_t PyThread_get_stacksize()

cdef extern from "<pthread.h>":
    """
    static size_t steed_stack_size() {
    #ifdef __APPLE__
        return pthread_get_stacksize_np(pthread_self());
    #else
        size_t size = SIZE_MAX;
        pthread_attr_t attributes;
        if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
            pthread_attr_getstacksize(&attributes, &size);
            pthread_attr_destroy(&attributes);
        }
        return size;
    #endif
    }
    """
    size_t steed_stack_size()


def stack_size():
    """The bytes of this thread's stack, or of a new thread's if `threading` makes that smaller."""
    cdef size_t own = steed_stack_size()
    return min(own, PyThread_get_stacksize() or own)
