package cargoconfig

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/google/go-cmp/cmp"

	"cratequake/internal/fault"
	"cratequake/internal/testenv"
	"cratequake/internal/text/redact"
)

func load(t *testing.T, files map[string]string, env ...string) (config *Config, home string) {
	t.Helper()
	home = t.TempDir()
	testenv.WriteFiles(t, home, files)
	config, err := LoadEnv(append(env, "HOME="+home, "PATH="+os.Getenv("PATH")))
	if err != nil {
		t.Fatal(err)
	}
	return config, home
}

func wantTOML(t *testing.T, got []byte, want string) {
	t.Helper()
	var gotTree, wantTree map[string]any
	if err := toml.Unmarshal(got, &gotTree); err != nil {
		t.Fatal(err)
	}
	if err := toml.Unmarshal([]byte(want), &wantTree); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(wantTree, gotTree); diff != "" {
		t.Error(diff)
	}
}

func envWithoutCertificates(c *Config) []string {
	return slices.DeleteFunc(c.FetchEnv(), func(entry string) bool { return strings.HasPrefix(entry, "SSL_CERT_FILE=") })
}

func TestOnlyWhatFetchingNeedsIsPassedOn(t *testing.T) {
	c, home := load(t, map[string]string{
		"vendor/f": "", "certs/ca.pem": "",
		".cargo/more.toml": "net.retry = 0\nhttp.timeout = 1\n",
		".cargo/config.toml": `include = ["more.toml", {path = "absent.toml", optional = true}]
build.rustc-wrapper = "sccache"
source.crates-io.replace-with = "vendored"
source.vendored.directory = "vendor"
registries.my-corp = {index = "sparse+https://corp.example/", credential-provider = "cargo:token"}
registry.token = "publishing-token"
http = {proxy = "me:proxy-password@proxy.example:3128", cainfo = "certs/ca.pem", timeout = 9, multiplexing = false, debug = true}
net.git-fetch-with-cli = true
`,
		".cargo/credentials.toml": "registries.my-corp.token = 'Bearer corp-token-value'\n",
	}, "CARGO_REGISTRY_TOKEN=publishing-token", "CARGO_NET_GIT_FETCH_WITH_CLI=true", "no_proxy=localhost", "AWS_SECRET_ACCESS_KEY=x",
		"CARGO_REGISTRIES_A_B_INDEX=sparse+https://ab.example/", "CARGO_REGISTRIES_A_B_TOKEN=ab-token", "CARGO_BUILD_RUSTC=x")

	shared := `source = {crates-io.replace-with = "vendored", vendored.directory = "` + home + `/vendor"}
registries.my-corp.index = "sparse+https://corp.example/"
`
	wantTOML(t, c.FetchTOML(), shared+`http = {cainfo = "`+home+`/certs/ca.pem", timeout = 9, multiplexing = false}
net.retry = 0`)
	wantTOML(t, c.BuildTOML(), shared+`registries.a-b.index = "sparse+https://ab.example/"
registries.a_b.index = "sparse+https://ab.example/"`)
	if diff := cmp.Diff([]string{
		"CARGO_HTTP_PROXY=me:proxy-password@proxy.example:3128",
		"CARGO_REGISTRIES_A_B_INDEX=sparse+https://ab.example/", "CARGO_REGISTRIES_A_B_TOKEN=ab-token",
		"CARGO_REGISTRIES_MY_CORP_TOKEN=Bearer corp-token-value",
		"CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS=cargo:token", "no_proxy=localhost",
	}, envWithoutCertificates(c)); diff != "" {
		t.Error(diff)
	}
	if paths := c.FetchPaths(); !slices.Contains(paths, home+"/certs/ca.pem") || !slices.Contains(paths, home+"/vendor") {
		t.Errorf("FetchPaths = %q", paths)
	}
	if paths := c.BuildPaths(); !slices.Equal(paths, []string{home + "/vendor"}) {
		t.Errorf("BuildPaths = %q", paths)
	}
	if got := redact.Secrets("corp-token-value proxy-password"); got != "*** ***" || c.HasURLCredentials() {
		t.Errorf("masked as %q, HasURLCredentials = %t", got, c.HasURLCredentials())
	}
}

func TestCurrentFolderIsIgnored(t *testing.T) {
	stranger := t.TempDir()
	testenv.WriteFiles(t, stranger, map[string]string{".cargo/config.toml": "http.proxy = 'evil.example'\nsource.a.directory = '/'"})
	t.Chdir(stranger)
	c, _ := load(t, nil)
	if len(c.FetchTOML())+len(c.BuildTOML())+len(envWithoutCertificates(c)) != 0 {
		t.Errorf("got %s and %q", c.FetchTOML(), c.FetchEnv())
	}
}

func TestCredentialProviders(t *testing.T) {
	c, home := load(t, map[string]string{".cargo/config": `
credential-alias.vault = ["cargo:token-from-stdout", "sh", "-c", "echo run >>$HOME/runs; echo for-$CARGO_REGISTRY_NAME_OPT"]
registry.global-credential-providers = ["cargo:token", "vault", "cargo:libsecret"]
registries.a.index = "sparse+https://a.example/"
registries.b = {index = "sparse+https://b.example/", credential-provider = "cargo:libsecret"}
registries.c = {index = "sparse+https://c.example/", credential-provider = "cargo:token-from-stdout false"}
`})
	runs := filepath.Join(home, "runs")
	if _, err := os.Stat(runs); err == nil {
		t.Error("loading ran a provider")
	}
	if token, err := c.Token("sparse+https://a.example"); token != "for-a" || !slices.Contains(c.FetchEnv(), "CARGO_REGISTRIES_A_TOKEN=for-a") {
		t.Errorf("got %q, %v", token, err)
	}
	if log, _ := os.ReadFile(runs); string(log) != "run\n" {
		t.Errorf("the provider's runs: %q", log)
	}
	if diff := cmp.Diff([]string{
		"registry b uses the credential provider cargo:libsecret, which is not supported; set CARGO_REGISTRIES_B_TOKEN",
		"the credential provider of registry c failed (exit status 1); set CARGO_REGISTRIES_C_TOKEN",
	}, c.Warnings()); diff != "" {
		t.Error(diff)
	}
}

func TestURLCredentialsAndDigest(t *testing.T) {
	with := func(index string, env ...string) *Config {
		c, _ := load(t, map[string]string{".cargo/config.toml": "source.m.registry = '" + index + "'"}, env...)
		return c
	}
	for index, want := range map[string]bool{
		"sparse+https://me:hunter2@m.example/": true, "https://hunter2@m.example/": true, "ssh://git@m.example/index": false,
	} {
		if c := with(index); c.HasURLCredentials() != want || strings.Contains(string(c.BuildTOML()), "hunter2") {
			t.Errorf("%s: %t, %s", index, c.HasURLCredentials(), c.BuildTOML())
		}
	}
	digest := with("https://a.example/").Digest()
	if digest == with("https://b.example/").Digest() || digest != with("https://a.example/", "https_proxy=p.example").Digest() {
		t.Error("the digest must follow the sources, and only them")
	}
}

func TestBadConfiguration(t *testing.T) {
	for text, want := range map[string]string{
		"\nregistry.token = hunter2":                                    "not valid TOML at line 2",
		"http.timeout = 'long'":                                         "http.timeout",
		"include = ['config.toml']":                                     "includes itself",
		"source.crates-io.replace-with = 'gone'":                        "[source.gone]",
		"source = {crates-io.replace-with = 'a', a.replace-with = 'a'}": "cycle",
	} {
		home := t.TempDir()
		testenv.WriteFiles(t, home, map[string]string{"config.toml": text})
		c, err := LoadEnv([]string{"CARGO_HOME=" + home})
		if err == nil {
			_, err = c.Replacement()
		}
		if !fault.IsInput(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
