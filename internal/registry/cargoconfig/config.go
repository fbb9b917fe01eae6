// Package cargoconfig reads the part of the user's own cargo configuration that says how to reach registries.
// It never looks at the current folder, which may be a stranger's.
package cargoconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"

	"cratequake/internal/fault"
	"cratequake/internal/text/tomlguard"
)

// Config is a snapshot of cargo's files and of the environment. It is safe for concurrent use.
type Config struct {
	settings
	env map[string]string
	// base is where relative paths in cargo's files start: the parent of CARGO_HOME.
	base string
	// envOnly holds the registries that only a variable declares, whose exact names are therefore unknown.
	envOnly map[string]bool
	tokens  map[string]func() (string, error)
}

// settings is an allow-list: a key that has no field here reaches no container.
type settings struct {
	Source     map[string]source   `toml:"source,omitempty"`
	Registries map[string]registry `toml:"registries,omitempty"`
	Registry   *registryDefaults   `toml:"registry,omitempty"`
	HTTP       httpSettings        `toml:"http,omitempty"`
	Net        netSettings         `toml:"net,omitempty"`
	Aliases    map[string]command  `toml:"credential-alias,omitempty"`
}

type source struct {
	ReplaceWith   string `toml:"replace-with,omitempty"`
	Registry      string `toml:"registry,omitempty"`
	LocalRegistry string `toml:"local-registry,omitempty"`
	Directory     string `toml:"directory,omitempty"`
	Git           string `toml:"git,omitempty"`
	Branch        string `toml:"branch,omitempty"`
	Tag           string `toml:"tag,omitempty"`
	Rev           string `toml:"rev,omitempty"`
}

type registry struct {
	Index    string  `toml:"index,omitempty"`
	Protocol string  `toml:"protocol,omitempty"`
	Token    string  `toml:"token,omitempty"`
	Provider command `toml:"credential-provider,omitempty"`
}

type registryDefaults struct {
	Providers []string `toml:"global-credential-providers,omitempty"`
}

type httpSettings struct {
	Proxy         string `toml:"proxy,omitempty"`
	CAInfo        string `toml:"cainfo,omitempty"`
	ProxyCAInfo   string `toml:"proxy-cainfo,omitempty"`
	UserAgent     string `toml:"user-agent,omitempty"`
	Timeout       *int   `toml:"timeout,omitempty"`
	LowSpeedLimit *int   `toml:"low-speed-limit,omitempty"`
	CheckRevoke   *bool  `toml:"check-revoke,omitempty"`
	Multiplexing  *bool  `toml:"multiplexing,omitempty"`
	// SSLVersion is a string or a table, and is only passed on.
	SSLVersion any `toml:"ssl-version,omitempty"`
}

type netSettings struct {
	Retry   *int  `toml:"retry,omitempty"`
	Offline *bool `toml:"offline,omitempty"`
	SSH     *struct {
		KnownHosts []string `toml:"known-hosts"`
	} `toml:"ssh,omitempty"`
}

// Load reads $CARGO_HOME and the environment. Missing files are no error, and no program is run.
func Load() (*Config, error) { return LoadEnv(os.Environ()) }

// LoadEnv is Load for the given KEY=VALUE environment in place of the process's own.
func LoadEnv(environ []string) (*Config, error) {
	c := &Config{env: map[string]string{}, envOnly: map[string]bool{}}
	for _, entry := range environ {
		if key, value, _ := strings.Cut(entry, "="); value != "" {
			c.env[key] = value
		}
	}
	merged := map[string]any{}
	if home := c.cargoHome(); home != "" {
		c.base = filepath.Dir(home)
		for _, name := range []string{"config", "credentials"} {
			// Cargo prefers the name without an extension.
			path := filepath.Join(home, name)
			if _, err := os.Stat(path); err != nil {
				path += ".toml"
			}
			if err := mergeFile(merged, path, true, 0); err != nil {
				return nil, err
			}
		}
	}
	if err := toml.Unmarshal(encode(merged), &c.settings); err != nil {
		// The line number would be that of the merged text.
		_, problem, _ := strings.Cut(err.Error(), "(last key ")
		return nil, fault.Input("cargo's configuration in %s has a value of the wrong type (key %s; correct it", c.cargoHome(), problem)
	}
	c.applyEnvironment()
	c.makePathsAbsolute()
	c.prepareCredentials()
	return c, nil
}

func (c *Config) cargoHome() string {
	if c.env["CARGO_HOME"] == "" && c.env["HOME"] == "" {
		return ""
	}
	return absolute(cmp.Or(c.env["CARGO_HOME"], filepath.Join(c.env["HOME"], ".cargo")))
}

// mergeFile lays a file over the settings so far, after the files that it includes.
func mergeFile(into map[string]any, path string, optional bool, depth int) error {
	const deepestInclude = 16
	if depth > deepestInclude {
		return fault.Input("cargo's configuration %s includes itself; remove that include", path)
	}
	var file map[string]any
	err := tomlguard.DecodeFile(path, &file)
	if optional && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if syntax, is := errors.AsType[toml.ParseError](err); is {
		// The parser's own words may quote a token.
		return fault.Input("cargo's configuration %s is not valid TOML at line %d; correct it", path, syntax.Position.Line)
	}
	if err != nil {
		return fault.Input("cannot read cargo's configuration: %w", err)
	}
	// Decoding again evens out the two ways to write a list of tables. What is no list includes nothing.
	var listed struct{ Include []any }
	_ = toml.Unmarshal(encode(file), &listed)
	delete(file, "include")
	for _, include := range listed.Include {
		table, isTable := include.(map[string]any)
		if isTable {
			include = table["path"]
		}
		if err := mergeFile(into, relativeTo(filepath.Dir(path), fmt.Sprint(include)), table["optional"] == true, depth+1); err != nil {
			return err
		}
	}
	mergeTables(into, file)
	return nil
}

func mergeTables(into, from map[string]any) {
	for key, value := range from {
		old, wasTable := into[key].(map[string]any)
		if table, isTable := value.(map[string]any); wasTable && isTable {
			mergeTables(old, table)
		} else {
			into[key] = value
		}
	}
}

func (c *Config) applyEnvironment() {
	if c.Registries == nil {
		c.Registries = map[string]registry{}
	}
	for key := range c.env {
		rest, isRegistry := strings.CutPrefix(key, "CARGO_REGISTRIES_")
		if name, isIndex := strings.CutSuffix(rest, "_INDEX"); isRegistry && isIndex && c.registryNamed(name) == "" {
			name = strings.ToLower(strings.ReplaceAll(name, "_", "-"))
			c.Registries[name], c.envOnly[name] = registry{}, true
		}
	}
	if protocol := c.env[registryVariable(defaultName, "PROTOCOL")]; protocol != "" {
		c.Registries[defaultName] = registry{Protocol: protocol}
	}
	for name, r := range c.Registries {
		r.Index = cmp.Or(c.env[registryVariable(name, "INDEX")], r.Index)
		r.Token = cmp.Or(c.env[registryVariable(name, "TOKEN")], r.Token)
		if provider := c.env[registryVariable(name, "CREDENTIAL_PROVIDER")]; provider != "" {
			r.Provider = strings.Fields(provider)
		}
		c.Registries[name] = r
	}
	c.HTTP.Proxy = cmp.Or(c.env["CARGO_HTTP_PROXY"], c.HTTP.Proxy)
	c.HTTP.CAInfo = cmp.Or(absolute(c.env["CARGO_HTTP_CAINFO"]), c.HTTP.CAInfo)
	c.HTTP.ProxyCAInfo = cmp.Or(absolute(c.env["CARGO_HTTP_PROXY_CAINFO"]), c.HTTP.ProxyCAInfo)
}

// registryNamed finds a registry the way variables do, which cannot tell - from _.
func (c *Config) registryNamed(name string) string {
	for known := range c.Registries {
		if registryVariable(known, "") == registryVariable(name, "") {
			return known
		}
	}
	return ""
}

func registryVariable(name, key string) string {
	return "CARGO_REGISTRIES_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "_" + key
}

func (c *Config) makePathsAbsolute() {
	for name, s := range c.Source {
		s.Directory, s.LocalRegistry = relativeTo(c.base, s.Directory), relativeTo(c.base, s.LocalRegistry)
		s.Registry = c.absoluteURL(s.Registry)
		c.Source[name] = s
	}
	for name, r := range c.Registries {
		r.Index = c.absoluteURL(r.Index)
		c.Registries[name] = r
	}
	c.HTTP.CAInfo = withoutLinks(relativeTo(c.base, c.HTTP.CAInfo))
	c.HTTP.ProxyCAInfo = withoutLinks(relativeTo(c.base, c.HTTP.ProxyCAInfo))
}

func (c *Config) absoluteURL(address string) string {
	if path, isFile := strings.CutPrefix(address, "file:"); isFile && !strings.HasPrefix(path, "/") {
		return "file://" + relativeTo(c.base, path)
	}
	return address
}

func relativeTo(base, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(base, path)
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); path != "" && err == nil {
		return full
	}
	return path
}

// withoutLinks gives a path that still leads somewhere when only it is mounted in a container.
func withoutLinks(path string) string {
	if target, err := filepath.EvalSymlinks(path); path != "" && err == nil {
		return target
	}
	return path
}

// encode cannot fail: it is given only what the same library has decoded.
func encode(value any) []byte {
	text, _ := toml.Marshal(value)
	return text
}
