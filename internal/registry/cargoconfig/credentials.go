package cargoconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"cratequake/internal/text/redact"
)

const (
	storedToken  = "cargo:token"
	printedToken = "cargo:token-from-stdout"
	// Long enough to unlock a password manager.
	providerTimeout = 2 * time.Minute
)

// command is a program and its arguments, which cargo takes as one string or as a list.
type command []string

// UnmarshalTOML accepts both spellings.
func (c *command) UnmarshalTOML(value any) error {
	switch value := value.(type) {
	case string:
		*c = strings.Fields(value)
	case []any:
		for _, word := range value {
			*c = append(*c, fmt.Sprint(word))
		}
	default:
		return errors.New("expected a string or a list")
	}
	return nil
}

// prepareCredentials leaves out the default registry's token: it is for publishing, and no download needs it.
func (c *Config) prepareCredentials() {
	c.tokens = map[string]func() (string, error){}
	for name, r := range c.Registries {
		rememberToken(r.Token)
		if r.Index != "" {
			c.tokens[name] = sync.OnceValues(func() (string, error) { return c.findToken(name) })
		}
	}
	addresses := append(c.addresses(), c.HTTP.Proxy)
	for _, key := range proxyVariables {
		addresses = append(addresses, c.env[key])
	}
	for _, address := range addresses {
		redact.Remember(secretIn(address))
	}
}

// Token returns the Authorization header for a registry's index, or "" if the user has none.
// A credential provider is run at most once.
func (c *Config) Token(index string) (string, error) {
	for _, name := range slices.Sorted(maps.Keys(c.tokens)) {
		if strings.TrimRight(c.Registries[name].Index, "/") == strings.TrimRight(index, "/") {
			return c.tokens[name]()
		}
	}
	return "", nil
}

// Warnings explains each token that FetchEnv has to leave out.
func (c *Config) Warnings() []string {
	var warnings []string
	for _, name := range slices.Sorted(maps.Keys(c.tokens)) {
		if _, err := c.tokens[name](); err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	return warnings
}

func (c *Config) findToken(name string) (string, error) {
	r := c.Registries[name]
	var problem error
	for _, provider := range c.providers(r) {
		switch {
		case provider[0] == storedToken:
			if r.Token != "" {
				return r.Token, nil
			}
		case provider[0] == printedToken && len(provider) > 1:
			token, err := c.runProvider(name, provider[1:])
			if err == nil {
				return token, nil
			}
			problem = fmt.Errorf("the credential provider of registry %s failed (%w)", name, err)
		default:
			problem = cmp.Or(problem, fmt.Errorf("registry %s uses the credential provider %s, which is not supported", name, provider[0]))
		}
	}
	if r.Token != "" || problem == nil {
		return r.Token, nil
	}
	return "", fmt.Errorf("%w; set %s", problem, registryVariable(name, "TOKEN"))
}

// providers lists a registry's credential providers in the order in which cargo tries them.
func (c *Config) providers(r registry) []command {
	list := []command{r.Provider}
	if len(r.Provider) == 0 {
		var global []string
		if c.Registry != nil {
			global = c.Registry.Providers
		}
		list = nil
		for _, provider := range slices.Concat(global, strings.Fields(c.env["CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS"])) {
			list = append(list, strings.Fields(provider))
		}
		slices.Reverse(list)
	}
	for i, provider := range list {
		if len(provider) == 1 && c.Aliases[provider[0]] != nil {
			list[i] = c.Aliases[provider[0]]
		}
	}
	return slices.DeleteFunc(list, func(provider command) bool { return len(provider) == 0 })
}

func (c *Config) runProvider(name string, words []string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), providerTimeout)
	defer cancel()
	index := c.Registries[name].Index
	program, args := words[0], slices.Clone(words[1:])
	if strings.Contains(program, "/") {
		program = relativeTo(c.base, program)
	}
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "{index_url}", index)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	// The current folder may be a stranger's, with settings for whatever tool this is.
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	for key, value := range c.env {
		cmd.Env = append(cmd.Env, key+"="+value)
	}
	cmd.Env = append(cmd.Env, "CARGO_REGISTRY_INDEX_URL="+index, "CARGO_REGISTRY_NAME_OPT="+name)
	output, err := cmd.Output()
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(output))
	if token == "" || strings.Contains(token, "\n") {
		return "", errors.New("it must print one line")
	}
	rememberToken(token)
	return token, nil
}

func rememberToken(token string) {
	redact.Remember(token)
	if _, withoutScheme, has := strings.Cut(token, " "); has {
		redact.Remember(withoutScheme)
	}
}

// secretIn returns a URL's password or, over HTTP, a lone user name, which is usually a token.
func secretIn(address string) string {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	if password, _ := u.User.Password(); password != "" || !strings.Contains(u.Scheme, "http") {
		return password
	}
	return u.User.Username()
}

func withoutSecret(address string) string {
	if u, err := url.Parse(address); err == nil && secretIn(address) != "" {
		u.User = nil
		return u.String()
	}
	return address
}
