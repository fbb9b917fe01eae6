package docker

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"cratequake/images"
	"cratequake/internal/cache/diskbudget"
	"cratequake/internal/check"
	"cratequake/internal/check/pin"
	"cratequake/internal/fault"
	"cratequake/internal/home"
	"cratequake/internal/testenv"
	"cratequake/internal/testenv/apttest"
	"cratequake/sandbox"
)

func TestChoosePackage(t *testing.T) {
	native := standardPaths("libz.so")[0]
	for _, c := range []struct{ name, file, lines, want string }{
		{"native library", "libz.so", native + "   libdevel/zlib1g-dev\n", "zlib1g-dev"},
		{"tab and component", "bin/protoc", "usr/bin/protoc\tuniverse/devel/protobuf-compiler\n", "protobuf-compiler"},
		{"shortest", "z.pc", "usr/share/pkgconfig/z.pc a/libz-mpi-dev,a/libz-dev\n", "libz-dev"},
		{"first by name", "z.h", "usr/include/z.h a/libzb-dev\nusr/include/z.h a/libza-dev\n", "libza-dev"},
		{"longer file", "bin/protoc", "usr/bin/protoc-c devel/protobuf-c-compiler\n", ""},
		{"file with a space", "bin/z", "usr/bin/z old devel/zed\n", ""},
		{"private folder", "z.h", "usr/include/other/z.h a/other-dev\nusr/share/doc/usr/include/z.h a/doc\n", ""},
		{"foreign folder", "libz.so", "usr/lib/s390x-linux-gnu/libz.so a/z-dev\nusr/lib32/libz.so a/z32\n", ""},
		{"foreign package", "sys/z.h", "usr/include/sys/z.h a/libc6-dev-i386,a/lib32z-dev,a/z-arm64-cross\n", ""},
		{"cross compiler", "bin/s390x-linux-gnu-gcc", "usr/bin/s390x-linux-gnu-gcc devel/gcc-s390x-linux-gnu\n", ""},
		{"no package's name", "z.h", "usr/include/z.h a/-oops,a/x;y\n", ""},
	} {
		if got := choosePackage(c.lines, standardPaths(c.file)); got != c.want {
			t.Errorf("%s: want %q, got %q", c.name, c.want, got)
		}
	}
}

func TestOnlyPackageNamesAreInstalled(t *testing.T) {
	for _, name := range []string{"", "a", "-y", "gcc-", "gcc=1", "gcc/sid", "./x.deb", "a b", "gcc\nRUN true", "gcc;true", "lib*", "Gcc"} {
		_, err := new(backend).WithPackages(t.Context(), images.Image{Name: images.Slim}, []string{"g++", name})
		if !fault.IsInput(err) || strings.Contains(err.Error(), "g++") {
			t.Errorf("%q: %v", name, err)
		}
	}
}

var quakePackages = apttest.Packages{
	"libquake-dev": {"usr/lib/pkgconfig/quake.pc": "", "usr/include/quake/quake.h": ""},
	"quake-tools":  {"usr/bin/quakec": ""},
	"other-shell":  {"usr/bin/sh": ""},
}

// scene is a real machine with one image.
type scene struct {
	*check.Machine
	t      *testing.T
	image  images.Image
	engine *sandbox.Engine

	mutex   sync.Mutex
	notices []string
}

func newScene(t *testing.T, image string) *scene {
	t.Helper()
	s := &scene{t: t}
	notice := func(text string) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.notices = append(s.notices, text)
	}
	var err error
	s.Machine, s.engine, err = OpenMachine(t.Context(), &pin.Pinner{Dirs: home.At(filepath.Join(t.TempDir(), "my home")), Notice: notice})
	s.must(err)
	t.Cleanup(func() { s.must(s.Close(t.Context())) })
	s.image, err = s.Image(t.Context(), image)
	s.must(err)
	return s
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) wantPackage(image images.Image, file, want string) {
	s.t.Helper()
	got, err := s.PackageFor(s.t.Context(), image, file)
	if got != want || err != nil {
		s.t.Errorf("%s: want %q, got %q and error %v", file, want, got, err)
	}
}

func (s *scene) wantNoticeOnce(part string) {
	s.t.Helper()
	if strings.Count(strings.Join(s.notices, "\n"), part) != 1 {
		s.t.Errorf("want %q once, got %q", part, s.notices)
	}
}

func TestPackagesOfTheHost(t *testing.T) {
	for name, layout := range map[string]string{"Debian": apttest.DebianLayout, "Ubuntu": apttest.UbuntuLayout} {
		t.Run(name, func(t *testing.T) {
			repository := apttest.New(t, layout, quakePackages)
			config := apttest.Config(t, repository.Source)
			t.Setenv("APT_CONFIG", config)
			hookRan := filepath.Join(t.TempDir(), "hook-ran")
			testenv.WriteFiles(t, filepath.Dir(config), map[string]string{"apt.conf.d/hook": `APT::Update::Pre-Invoke {"touch ` + hookRan + `";};`})
			s := newScene(t, images.Host)

			var lookups sync.WaitGroup
			for file, want := range map[string]string{
				"quake.pc": "libquake-dev", "quake/quake.h": "libquake-dev", "bin/quakec": "quake-tools",
				"quake.h": "", "bin/sh": "", "bin/quake*": "",
			} {
				lookups.Go(func() { s.wantPackage(s.image, file, want) })
			}
			lookups.Wait()
			s.wantNoticeOnce("downloading")
			if _, err := os.Stat(hookRan); err == nil {
				t.Error("a hook of the system ran")
			}

			before := repository.Requests.Load()
			s.wantPackage(s.image, "quake.pc", "libquake-dev")
			s.wantPackage(s.image, "quake.h", "")
			if repository.Requests.Load() != before {
				t.Error("an answer was not remembered")
			}
			if _, err := s.WithPackages(t.Context(), s.image, []string{"libquake-dev"}); !errors.Is(err, check.ErrHostImage) {
				t.Errorf("want ErrHostImage, got %v", err)
			}

			indexes := filepath.Join(s.Dirs.PackageIndexes(), "*", "lists", "*Contents*")
			kept, _ := filepath.Glob(indexes)
			_, err := (&diskbudget.Budget{Dirs: s.Dirs}).Shrink(0)
			s.must(err)
			if left, _ := filepath.Glob(indexes); len(kept) != 1 || len(left) != 0 {
				t.Errorf("want one index that the disk budget removes, got %q and then %q", kept, left)
			}
		})
	}
}

func TestSourceThatIsDown(t *testing.T) {
	working, failing := apttest.New(t, apttest.DebianLayout, quakePackages), apttest.New(t, apttest.DebianLayout, apttest.Packages{
		"late-tools": {"usr/bin/latec": ""},
	})
	t.Setenv("APT_CONFIG", apttest.Config(t, failing.Source, working.Source))
	s := newScene(t, images.Host)
	failing.Down.Store(true)
	s.wantPackage(s.image, "quake.pc", "libquake-dev")
	if _, err := s.PackageFor(t.Context(), s.image, "bin/latec"); !fault.IsTransient(err) {
		t.Errorf("want a transient error, got %v", err)
	}
	failing.Down.Store(false)
	s.wantPackage(s.image, "bin/latec", "late-tools")
}

func TestHostWithoutApt(t *testing.T) {
	t.Setenv("APT_CONFIG", apttest.Config(t, apttest.New(t, apttest.DebianLayout, quakePackages).Source))
	s := newScene(t, images.Host)
	t.Setenv("PATH", t.TempDir())
	s.wantPackage(s.image, "quake.pc", "")
}

func TestDerivedImage(t *testing.T) {
	repository := apttest.New(t, apttest.DebianLayout, quakePackages)
	var proxied atomic.Int64
	count := func(*httputil.ProxyRequest) { proxied.Add(1) }
	proxy := httptest.NewServer(&httputil.ReverseProxy{Transport: new(http.Transport), Rewrite: count})
	t.Cleanup(proxy.Close)
	t.Setenv("http_proxy", proxy.URL)
	t.Setenv("no_proxy", "none.invalid")
	s := newScene(t, repository.Image(t))
	s.wantPackage(s.image, "quake.pc", "libquake-dev")
	s.wantPackage(s.image, "bin/cc", "")
	s.wantPackage(s.image, "libclang.so", "libclang-dev")

	repository.Down.Store(true)
	_, err := s.WithPackages(t.Context(), s.image, []string{"quake-tools"})
	if !fault.IsTransient(err) || !strings.Contains(err.Error(), "E: ") {
		t.Errorf("want a transient error in apt's words, got %v", err)
	}
	repository.Down.Store(false)

	var derived [2]images.Image
	var errs [2]error
	var builds sync.WaitGroup
	for i, packages := range [][]string{{"quake-tools", "libquake-dev"}, {"libquake-dev", "quake-tools", "libquake-dev"}} {
		builds.Go(func() { derived[i], errs[i] = s.WithPackages(t.Context(), s.image, packages) })
	}
	builds.Wait()
	s.must(errors.Join(errs[:]...))
	s.wantNoticeOnce("adding libquake-dev quake-tools")
	if derived[0].ID != derived[1].ID || derived[0].Contents == s.image.Contents || repository.Downloads.Load() != 2 {
		t.Errorf("want one new image from two downloads, got %v from %d", derived, repository.Downloads.Load())
	}
	s.wantPackage(derived[0], "quake.pc", "")
	s.wantPackage(derived[0], "bin/quakec", "")
	s.wantPackage(s.image, "bin/quakec", "quake-tools")
	s.wantNoticeOnce("downloading")
	if proxied.Load() != repository.Requests.Load() {
		t.Errorf("%d of %d requests went through the user's proxy", proxied.Load(), repository.Requests.Load())
	}

	s.must(RemoveDerivedImages(t.Context(), s.engine, s.Dirs))
	for id, want := range map[string]string{derived[0].ID: "", s.image.ID: s.image.ID} {
		if got, err := s.ImageID(t.Context(), id); got != want || err != nil {
			t.Errorf("after the derived images were removed, %s is %q (%v)", id, got, err)
		}
	}
}
