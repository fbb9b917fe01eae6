package cargotext

import (
	"strings"
	"testing"
)

func TestMissingFiles(t *testing.T) {
	for text, want := range map[string]string{
		"The system library `alsa` required by crate `alsa-sys` was not found.":                      "alsa.pc",
		"Package gtk+-3.0 was not found in the pkg-config search path.":                              "gtk+-3.0.pc",
		"Package 'xproto', required by 'x11', not found\nThe system library `x11` required by crate": "xproto.pc x11.pc",
		"No package 'libudev' found\nNo package 'libudev' found":                                     "libudev.pc",
		"The pkg-config command could not be found.":                                                 "bin/pkg-config",
		"Could not find directory of OpenSSL installation":                                           "openssl.pc",
		"a.c:1:10: fatal error: X11/Xlib.h: No such file or directory":                               "X11/Xlib.h",
		"wrapper.h:1:10: fatal error: 'zmq.h' file not found":                                        "zmq.h",
		"/usr/bin/ld: cannot find -lpq: No such file or directory":                                   "libpq.so",
		"rust-lld: error: unable to find library -l:libz.a":                                          "libz.a",
		"could not find native static library `foo`, perhaps an -L flag is missing?":                 "libfoo.a",
		"Unable to find libclang: \"couldn't find any valid shared libraries\"":                      "libclang.so",
		"Could not find `protoc`. If `protoc` is installed, try setting":                             "bin/protoc",
		"is `cmake` not installed?":                                                                  "bin/cmake",
		"linker `clang` not found":                                                                   "bin/clang",
		"./configure: line 3: autoreconf: command not found":                                         "bin/autoreconf",
		"make[1]: nasm: No such file or directory":                                                   "bin/nasm",
		"fatal error: ../generated.h: No such file or directory":                                     "",
		"fatal error: /opt/sdk/a.h: No such file or directory":                                       "",
		"is `-y` not installed? is `a b` not installed? is `a*` not installed?":                      "",
		"error[E0425]: cannot find value `x` in this scope":                                          "",
	} {
		if got := strings.Join(MissingFiles(text), " "); got != want {
			t.Errorf("%s: want %q, got %q", text, want, got)
		}
	}
}
