package toolchain

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"cratequake/internal/toolchain/disttest"
)

// serverFault answers one request in the server's place. It may call send to write the real file.
type serverFault func(w http.ResponseWriter, r *http.Request, send func(io.Writer) error)

type pendingFault struct {
	pathPart string
	answer   serverFault
}

// troubledServer is a release server that counts requests, and misbehaves on demand.
type troubledServer struct {
	*disttest.Server
	mu                sync.Mutex
	faults            []pendingFault
	requests, deleted []string
}

func newTroubledServer(t *testing.T) *troubledServer {
	s := &troubledServer{Server: disttest.New(t)}
	front := httptest.NewServer(s)
	t.Cleanup(front.Close)
	s.DistURL, s.CIURL = front.URL, front.URL+strings.TrimPrefix(s.CIURL, s.DistURL)
	return s
}

// Delete hides, for good, the files whose paths hold pathPart.
func (s *troubledServer) Delete(pathPart string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deleted = append(s.deleted, pathPart)
}

// Inject has faults answer, one each, the next requests for files whose paths hold pathPart.
func (s *troubledServer) Inject(pathPart string, faults ...serverFault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, fault := range faults {
		s.faults = append(s.faults, pendingFault{pathPart, fault})
	}
}

// Requests counts the requests so far whose paths hold pathPart.
func (s *troubledServer) Requests(pathPart string) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range s.requests {
		if strings.Contains(path, pathPart) {
			count++
		}
	}
	return count
}

func (s *troubledServer) lookUp(path string) (deleted bool, fault serverFault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, path)
	if i := slices.IndexFunc(s.faults, func(f pendingFault) bool { return strings.Contains(path, f.pathPart) }); i >= 0 {
		fault = s.faults[i].answer
		s.faults = slices.Delete(s.faults, i, i+1)
	}
	return slices.ContainsFunc(s.deleted, func(part string) bool { return strings.Contains(path, part) }), fault
}

func (s *troubledServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	deleted, fault := s.lookUp(r.URL.Path)
	if deleted {
		r = r.Clone(r.Context())
		r.URL.Path += ".deleted"
	}
	if fault == nil {
		s.Server.ServeHTTP(w, r)
		return
	}
	fault(w, r, func(to io.Writer) error {
		answer := httptest.NewRecorder()
		s.Server.ServeHTTP(answer, r)
		_, err := answer.Body.WriteTo(to)
		return err
	})
}
