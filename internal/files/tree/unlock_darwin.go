package tree

// unlockFolder leaves the folder as it is. Only builds lock folders, and none writes to a Mac's disk.
func unlockFolder(int, string) (restore func()) { return func() {} }
