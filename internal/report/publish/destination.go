package publish

import (
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-git/go-git/v5/plumbing" //nolint:depguard // for its rules of branch names only
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
)

// Destination is a folder, a prefix in a bucket, or a branch. Make one with ParseDestination.
type Destination struct {
	folder string

	bucket string
	prefix string // empty, or ends in a slash

	repository string
	branch     string
}

const forms = "use a folder, s3://BUCKET/PREFIX or git+URL#BRANCH"

var scpAddress = regexp.MustCompile(`^[\w.-]+@[\w.-]+:`)

// ParseDestination reads DIR, s3://BUCKET/PREFIX or git+URL#BRANCH.
func ParseDestination(text string) (Destination, error) {
	shown := redact.Secrets(text)
	if rest, ok := strings.CutPrefix(text, "s3://"); ok {
		bucket, prefix, _ := strings.Cut(rest, "/")
		if s3utils.CheckValidBucketName(bucket) != nil || strings.Contains(bucket, ":") {
			return Destination{}, fault.Input("%q names no valid bucket; use s3://BUCKET/PREFIX, and AWS_ENDPOINT_URL for another server", shown)
		}
		if prefix = strings.Trim(prefix, "/"); prefix != "" {
			if filepath.Clean("/"+prefix) != "/"+prefix {
				return Destination{}, fault.Input("the prefix of %q has an empty part or dots, which a browser would rewrite; remove them", shown)
			}
			prefix += "/"
		}
		return Destination{bucket: bucket, prefix: prefix}, nil
	}
	if rest, ok := strings.CutPrefix(text, "git+"); ok {
		repository, branch, _ := strings.Cut(rest, "#")
		switch {
		case repository == "" || branch == "":
			return Destination{}, fault.Input("%q needs a repository and a branch; use git+URL#BRANCH, such as #gh-pages", shown)
		case plumbing.NewBranchReferenceName(branch).Validate() != nil:
			return Destination{}, fault.Input("%q cannot be the name of a branch; use one such as gh-pages", branch)
		}
		return Destination{repository: repository, branch: branch}, nil
	}
	if text == "" || strings.Contains(text, "://") || strings.HasPrefix(text, "s3:") || scpAddress.MatchString(text) {
		return Destination{}, fault.Input("cannot publish to %q; %s", shown, forms)
	}
	folder, err := filepath.Abs(text)
	return Destination{folder: folder}, err
}

// String is the destination as it could be typed, with any password masked.
func (d Destination) String() string {
	switch {
	case d.bucket != "":
		return "s3://" + d.bucket + "/" + d.prefix
	case d.repository != "":
		return redact.Secrets("git+" + d.repository + "#" + d.branch)
	}
	return d.folder
}

var gitHubRepository = regexp.MustCompile(`^(?:\w+://)?(?:[^/]*@)?github\.com[:/]([\w-]+)/([\w.-]+?)(?:\.git)?/?$`)

// pagesURL is where GitHub Pages serves the branch. Only gh-pages is known to be served at all.
func (d Destination) pagesURL(entry string) string {
	match := gitHubRepository.FindStringSubmatch(d.repository)
	if match == nil || d.branch != "gh-pages" {
		return ""
	}
	site := &url.URL{Scheme: "https", Host: strings.ToLower(match[1]) + ".github.io", Path: "/" + entry}
	if !strings.EqualFold(match[2], site.Host) {
		site.Path = "/" + match[2] + site.Path
	}
	return site.String()
}
