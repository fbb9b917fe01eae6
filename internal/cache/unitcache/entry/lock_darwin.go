package entry

// lockOpenFile is no command of fcntl, so locking fails. The store is used only on Linux.
const lockOpenFile = -1
