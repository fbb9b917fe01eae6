// Package buildcache keeps values in files named by a digest of everything that decides them.
package buildcache

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"cratequake/internal/files/atomicfile"
	"cratequake/internal/files/compress"
	"cratequake/internal/files/fileio"
)

// Cache maps keys to values. Both are stored as JSON. Any file of it may be deleted at any time.
type Cache[Key, Value any] struct {
	Dir string
}

func (c Cache[Key, Value]) path(key Key) (string, error) {
	text, err := json.Marshal(key)
	name := fmt.Sprintf("%x", sha256.Sum256(text))
	return filepath.Join(c.Dir, name[:2], name[2:]), err
}

// Get treats a damaged entry as a missing one. It marks a found one as used.
func (c Cache[Key, Value]) Get(key Key) (value Value, found bool) {
	path, err := c.path(key)
	if err != nil {
		return value, false
	}
	content, err := os.ReadFile(path)
	if err == nil {
		content, err = compress.Unpack(content)
	}
	if err != nil || json.Unmarshal(content, &value) != nil {
		return value, false
	}
	now := time.Now()
	_ = os.Chtimes(path, now, now)
	return value, true
}

// Put replaces an entry atomically.
func (c Cache[Key, Value]) Put(key Key, value Value) error {
	path, keyErr := c.path(key)
	content, err := json.Marshal(value)
	if err := errors.Join(keyErr, err); err != nil {
		return err
	}
	return atomicfile.Write(path, atomicfile.Private, atomicfile.Bytes(compress.Pack(content)))
}

// Forget removes an entry, if there is one.
func (c Cache[Key, Value]) Forget(key Key) {
	if path, err := c.path(key); err == nil {
		_ = os.Remove(path)
	}
}

// Once runs check unless it has passed before under this key. It remembers only success.
func Once[Key any](dir string, key Key, check func() error) error {
	passed := Cache[Key, bool]{Dir: dir}
	if _, known := passed.Get(key); known {
		return nil
	}
	err := check()
	if err == nil {
		_ = passed.Put(key, true)
	}
	return err
}

// OwnVersion digests the executable, for keys of what any change of ours may alter. It is empty if that fails.
var OwnVersion = sync.OnceValue(func() string {
	sum, _ := fileio.SHA256("/proc/self/exe")
	return sum
})
