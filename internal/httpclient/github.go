package httpclient

import (
	"cmp"
	"net/url"
	"os"
	"strings"

	"cratequake/internal/text/redact"
)

// PublicGitHub is the server that GitHubServer names by default.
const PublicGitHub = "https://github.com"

// GitHubServer is the scheme and the host of the GitHub whose API is at GITHUB_API_URL, without a default port.
func GitHubServer() string {
	api, err := url.Parse(cmp.Or(os.Getenv("GITHUB_API_URL"), PublicGitHub))
	if err != nil {
		return ""
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[api.Scheme]
	return api.Scheme + "://" + strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(api.Host), "api."), defaultPort)
}

// GitHubToken returns the user's token if the server, written as GitHubServer writes it, has issued it.
// GH_TOKEN is the GitHub CLI's variable, which holds no token of an Enterprise server.
func GitHubToken(server string) string {
	var token string
	if server == GitHubServer() {
		token = strings.TrimSpace(os.Getenv("GITHUB_TOKEN"))
	}
	if token == "" && server == PublicGitHub {
		token = strings.TrimSpace(os.Getenv("GH_TOKEN"))
	}
	redact.Remember(token)
	return token
}
