package githubtest

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Comment is a comment on a pull request.
type Comment struct {
	ID                        int
	PullRequest, Author, Body string
}

type posted struct {
	Comment
	created, updated time.Time
	editor           string
	deleted          bool
}

// Advance moves the clock that dates comments.
func (s *Server) Advance(by time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = s.now.Add(by)
}

// AddComment posts a comment and returns its id.
func (s *Server) AddComment(pr, author, body string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.add(pr, author, body).ID
}

func (s *Server) add(pr, author, body string) *posted {
	comment := &posted{Comment: Comment{len(s.comments) + 1, pr, author, body}, created: s.now, updated: s.now}
	s.comments = append(s.comments, comment)
	return comment
}

// EditComment changes a comment a second later. Whoever the editor is, the author stays the same.
func (s *Server) EditComment(id int, editor, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.edit(s.comments[id-1], editor, body)
}

func (s *Server) edit(comment *posted, editor, body string) {
	s.now = s.now.Add(time.Second)
	comment.Body, comment.editor, comment.updated = body, editor, s.now
}

// DeleteComment removes a comment.
func (s *Server) DeleteComment(id int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.comments[id-1].deleted = true
}

// Comments returns a pull request's comments, oldest first.
func (s *Server) Comments(pr string) (found []Comment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, comment := range s.comments {
		if comment.PullRequest == pr && !comment.deleted {
			found = append(found, comment.Comment)
		}
	}
	return found
}

// Deliver sends a comment to a webhook, signed with the secret, and returns the answer's status.
func (s *Server) Deliver(address, secret string, id int) (int, error) {
	s.mu.Lock()
	comment := *s.comments[id-1]
	s.mu.Unlock()
	action := "created"
	if comment.deleted {
		action = "deleted"
	} else if comment.editor != "" {
		action = "edited"
	}
	repo, _, _ := strings.Cut(comment.PullRequest, "#")
	payload, err := json.Marshal(object{"action": action, "comment": comment.object(), "repository": object{"full_name": repo}})
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequest(http.MethodPost, address, bytes.NewReader(payload))
	if err != nil {
		return 0, err
	}
	signature := hmac.New(sha256.New, []byte(secret))
	signature.Write(payload)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-GitHub-Event", "issue_comment")
	request.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", signature.Sum(nil)))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func (c *posted) object() object {
	repo, number, _ := strings.Cut(c.PullRequest, "#")
	return object{
		"id": c.ID, "node_id": fmt.Sprint("IC_", c.ID), "body": c.Body, "user": object{"login": c.Author},
		"html_url":   fmt.Sprintf("https://github.com/%s/pull/%s#issuecomment-%d", repo, number, c.ID),
		"issue_url":  fmt.Sprintf("https://api.github.com/repos/%s/issues/%s", repo, number),
		"created_at": c.created, "updated_at": c.updated,
	}
}

func (s *Server) listComments(w http.ResponseWriter, r *http.Request, pr string) {
	s.list(w, r, func(comment *posted) bool { return comment.PullRequest == pr })
}

func (s *Server) listAllComments(w http.ResponseWriter, r *http.Request) {
	repo := r.PathValue("owner") + "/" + r.PathValue("repo") + "#"
	for pr := range s.heads {
		if strings.HasPrefix(pr, repo) {
			s.list(w, r, func(comment *posted) bool { return strings.HasPrefix(comment.PullRequest, repo) })
			return
		}
	}
	refuse(w, http.StatusNotFound, "Not Found")
}

func (s *Server) list(w http.ResponseWriter, r *http.Request, matches func(*posted) bool) {
	since, _ := time.Parse(time.RFC3339, r.FormValue("since"))
	found := slices.Clone(s.comments)
	found = slices.DeleteFunc(found, func(c *posted) bool { return c.deleted || !matches(c) || !c.updated.After(since) })
	if r.FormValue("sort") == "updated" {
		slices.SortStableFunc(found, func(a, b *posted) int { return a.updated.Compare(b.updated) })
	}
	if r.FormValue("sort") != "" && r.FormValue("direction") == "desc" {
		slices.Reverse(found)
	}
	var all []object
	for _, comment := range found {
		all = append(all, comment.object())
	}
	// The tag covers only this page, and so says nothing of later ones.
	shown := page(w, r, all)
	tag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(fmt.Append(nil, shown)))
	w.Header().Set("ETag", tag)
	if r.Header.Get("If-None-Match") == tag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	reply(w, http.StatusOK, shown)
}

func readBody(w http.ResponseWriter, r *http.Request) (string, bool) {
	var sent struct{ Body string }
	if json.NewDecoder(r.Body).Decode(&sent) != nil || sent.Body == "" || utf8.RuneCountInString(sent.Body) > 65_536 {
		refuse(w, http.StatusUnprocessableEntity, "Validation Failed")
		return "", false
	}
	return sent.Body, true
}

func (s *Server) postComment(w http.ResponseWriter, r *http.Request, pr string) {
	if body, ok := readBody(w, r); ok {
		reply(w, http.StatusCreated, s.add(pr, s.login(r), body).object())
	}
}

// find returns nil for a comment that there is not.
func (s *Server) find(id string) *posted {
	if n, _ := strconv.Atoi(id); n >= 1 && n <= len(s.comments) && !s.comments[n-1].deleted {
		return s.comments[n-1]
	}
	return nil
}

// editComment lets any token edit any comment, as GitHub does for those who may write to the repository.
func (s *Server) editComment(w http.ResponseWriter, r *http.Request) {
	if comment := s.find(r.PathValue("id")); comment == nil {
		refuse(w, http.StatusNotFound, "Not Found")
	} else if body, ok := readBody(w, r); ok {
		s.edit(comment, s.login(r), body)
		reply(w, http.StatusOK, comment.object())
	}
}

var nodeQuery = regexp.MustCompile(`node\(id: *"IC_(\d+)"\)`)

// graphQL knows the viewer, and a comment's editor.
func (s *Server) graphQL(w http.ResponseWriter, r *http.Request) {
	var sent struct{ Query string }
	_ = json.NewDecoder(r.Body).Decode(&sent)
	node := nodeQuery.FindStringSubmatch(sent.Query)
	if node == nil {
		reply(w, http.StatusOK, object{"data": object{"viewer": object{"login": s.login(r)}}})
		return
	}
	switch comment := s.find(node[1]); {
	case comment == nil:
		missing := object{"type": "NOT_FOUND", "message": "Could not resolve to a node with that global id"}
		reply(w, http.StatusOK, object{"data": object{"node": nil}, "errors": []object{missing}})
	case comment.editor == "":
		reply(w, http.StatusOK, object{"data": object{"node": object{"body": comment.Body, "editor": nil}}})
	default:
		reply(w, http.StatusOK, object{"data": object{"node": object{"body": comment.Body, "editor": object{"login": comment.editor}}}})
	}
}
