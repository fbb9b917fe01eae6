package cargoconfig

import "testing"

func TestLoopbackServer(t *testing.T) {
	const proxy = "https_proxy=127.0.0.1:3128"
	for name, c := range map[string]struct {
		mirror string
		env    []string
		want   string
	}{
		"nothing is set":              {"", nil, ""},
		"a mirror on loopback":        {"sparse+http://localhost:8000/", nil, "localhost:8000"},
		"a mirror elsewhere":          {"sparse+https://mirror.example/", nil, ""},
		"a proxy on loopback":         {"", []string{proxy}, "127.0.0.1:3128"},
		"a mirror behind that proxy":  {"sparse+https://mirror.example/", []string{proxy}, "127.0.0.1:3128"},
		"a mirror that is exempt":     {"sparse+https://mirror.example/", []string{proxy, "no_proxy=mirror.example"}, ""},
		"a mirror of another scheme":  {"sparse+http://mirror.example/", []string{proxy}, ""},
		"a proxy that is never asked": {"", []string{proxy, "CARGO_NET_OFFLINE=true"}, ""},
	} {
		files := map[string]string{}
		if c.mirror != "" {
			files[".cargo/config.toml"] = "source.crates-io.replace-with = 'mirror'\nsource.mirror.registry = '" + c.mirror + "'\n"
		}
		config, _ := load(t, files, c.env...)
		if got := config.LoopbackServer(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
