package cwrapper

// The wrapper runs only in Linux containers. A Mac compiles this package for its names.
const closeOnExec, noSignal = 0, 0
