package github

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"cratequake/internal/github/githubtest"
)

// trouble answers one request in the server's place. It may still run the real handler.
type trouble func(w http.ResponseWriter, r *http.Request, genuine http.Handler)

// troubledServer is a GitHub that misbehaves on request.
type troubledServer struct {
	*githubtest.Server
	mu       sync.Mutex
	troubles []trouble
}

func newTroubledServer(t *testing.T) *troubledServer {
	s := &troubledServer{Server: githubtest.New(t)}
	front := httptest.NewServer(s)
	t.Cleanup(front.Close)
	s.URL = front.URL
	return s
}

// Inject has troubles answer the next requests, one each. A nil lets its request through.
func (s *troubledServer) Inject(troubles ...trouble) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.troubles = append(s.troubles, troubles...)
}

func (s *troubledServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var next trouble
	if len(s.troubles) > 0 {
		next, s.troubles = s.troubles[0], s.troubles[1:]
	}
	if next == nil {
		s.Server.ServeHTTP(w, r)
		return
	}
	next(w, r, s.Server)
}
