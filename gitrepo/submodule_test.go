package gitrepo

import (
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"
)

func TestOnlyItsOwnerCanNameAPrivateSubmodule(t *testing.T) {
	const secret = "open-sesame-5678"
	root := t.TempDir()
	git := backend(t, root)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); strings.Contains(r.URL.Path, "private") && password != secret {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		git.ServeHTTP(w, r)
	})
	withPassword := strings.Replace(server, "://", "://me:"+secret+"@", 1)
	private := newRepo(t, root, "us/private").commit(map[string]string{"f": "ours"})
	ours, theirs := newRepo(t, root, "us/app"), newRepo(t, root, "them/app")
	theirs.addSubmodule("absolute", server+"/us/private", private)
	theirs.addSubmodule("relative", "../../us/private", private)
	strangers := theirs.commit(nil)
	ours.addSubmodule("lib", "../private", private)
	ours.addSubmodule("theirs", "../../them/app", strangers)
	head := ours.commit(nil)

	for name, grant := range map[string]func(*testing.T) (base string){
		"in the address": func(*testing.T) string { return withPassword },
		"token": func(t *testing.T) string {
			t.Setenv("GITHUB_TOKEN", secret)
			t.Setenv("GITHUB_API_URL", server)
			return server
		},
		"helper": func(t *testing.T) string {
			setGitConfig(t, "credential.helper", "!f() { echo username=me; echo password="+secret+"; }; f")
			return server
		},
		"insteadOf": func(t *testing.T) string {
			setGitConfig(t, "url."+withPassword+".insteadOf", server)
			return server
		},
	} {
		t.Run(name, func(t *testing.T) {
			base, m := grant(t), newMirrors(t)
			wantExport(t, m, base+"/us/app", head, map[string]string{"lib/f": "ours"})
			// By now the private repository is in a mirror too.
			if log := wantExport(t, m, base+"/them/app", strangers, map[string]string{}); strings.Count(log, "credentials are not sent") != 2 {
				t.Errorf("got the log:\n%s", log)
			}
		})
	}
}

// No address here is dialled.
var vouchedFor = map[string]bool{
	"../lib": true, "./inner": true, "https://HOST.invalid/Us/.lib.git": true, "git@host.invalid:us/lib.git": true,
	"ssh://git@host.invalid:2222/us/lib": true,
	"../../them/lib":                     false, "https://other.invalid/us/lib": false, "https://host.invalid:8443/us/lib": false,
	"https://host.invalid/user/lib": false, "https://host.invalid/us/../them/lib": false, "git@host.invalid:us/../them/lib": false,
	"https://host.invalid/us/%2e%2e/them/lib": false, "https://host.invalid/us/%252e%252e/them/lib": false, "../..%2fthem/lib": false,
	`git@host.invalid:us/a\..\..\them`: false,
}

func TestWhichSubmodulesGetCredentials(t *testing.T) {
	parent, err := parseAddress("https://host.invalid/us/app")
	must(t, err)
	for text, want := range vouchedFor {
		if child, err := parent.submodule(text); err != nil || child.anonymous == want {
			t.Errorf("%s: got %+v, %v", text, child, err)
		}
	}
}

func FuzzSubmoduleAddress(f *testing.F) {
	for text := range vouchedFor {
		f.Add(text)
	}
	parent, err := parseAddress("https://me:the-password@host.invalid/us/app")
	must(f, err)
	f.Fuzz(func(t *testing.T, text string) {
		child, err := parent.submodule(text)
		if err != nil || strings.Contains(text, parent.endpoint.Password) {
			return
		}
		for _, way := range child.alternatives() {
			if name := way.folderName(); way.isLocal() || path.Base(name) != name || name[0] == '.' {
				t.Fatalf("%+v is on this machine, or its mirror %q is misplaced", way, name)
			}
			if way.anonymous && way.endpoint.Password != parent.endpoint.Password {
				continue
			}
			asServed, err := url.PathUnescape(way.endpoint.Path)
			if err != nil || !strings.HasPrefix(strings.ToLower(way.endpoint.Host+path.Join("/", asServed)), "host.invalid/us/") {
				t.Fatalf("%+v gets credentials", way)
			}
		}
	})
}
