package github

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
)

// PullRequest names one pull request.
type PullRequest struct {
	Owner  string `json:"owner"`
	Repo   string `json:"repo"`
	Number int    `json:"number"`
}

const repoPattern = `([A-Za-z0-9][\w-]*)/(\.?[\w-][\w.-]*)`

var (
	shortForm = regexp.MustCompile(`^(?:` + repoPattern + `#|#)?(\d+)$`)
	pageForm  = regexp.MustCompile(`^(?:https?://)?([^/]+)/` + repoPattern + `/(?:pull|issues)/(\d+)(?:[/?#].*)?$`)
)

// ParsePullRequest reads N (in rust-lang/rust), OWNER/REPO#N or the address of a pull request's page.
func ParsePullRequest(text string) (PullRequest, error) {
	text = strings.TrimSpace(text)
	match := shortForm.FindStringSubmatch(text)
	if page := pageForm.FindStringSubmatch(text); page != nil && isGitHub(page[1]) {
		match = page[1:]
	}
	if match != nil {
		pr := PullRequest{Owner: match[1], Repo: match[2]}
		if pr.Owner == "" {
			pr.Owner, pr.Repo = "rust-lang", "rust"
		}
		var err error
		if pr.Number, err = strconv.Atoi(match[3]); err == nil && pr.Number > 0 {
			return pr, nil
		}
	}
	return PullRequest{}, fault.Input("%q is not a pull request; give its number, OWNER/REPO#N or its URL", redact.Secrets(text))
}

// isGitHub keeps another site's address from being taken for the repository of that name on GitHub.
func isGitHub(host string) bool {
	host = strings.TrimPrefix(strings.ToLower(host), "www.")
	api, err := url.Parse(os.Getenv("GITHUB_API_URL"))
	return host == "github.com" || err == nil && host == strings.TrimPrefix(strings.ToLower(api.Host), "api.")
}

// String is OWNER/REPO#N.
func (pr PullRequest) String() string { return fmt.Sprintf("%s/%s#%d", pr.Owner, pr.Repo, pr.Number) }
