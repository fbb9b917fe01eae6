package cwrapper

import "syscall"

const closeOnExec, noSignal = syscall.SOCK_CLOEXEC, syscall.MSG_NOSIGNAL
