// Package faulttest serves any handler on loopback, and spoils its answers on request.
package faulttest

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"sync"
	"testing"
)

// Fault is a way in which a server misbehaves.
type Fault string

// The faults. Stall and Cut strike half way through the answer. WrongBytes keeps its status, headers and length.
const (
	Stall       Fault = "stall"
	Cut         Fault = "cut"
	TooMany     Fault = "429"
	ServerError Fault = "500"
	WrongBytes  Fault = "wrong bytes"
)

// All lists every fault.
func All() []Fault { return []Fault{Stall, Cut, TooMany, ServerError, WrongBytes} }

// Plan says which answers to spoil. The zero value spoils none.
type Plan struct {
	Fault Fault
	// Request is a regular expression for "METHOD PATH". The default is every request.
	Request string
	// Spare is how many such requests pass first, and Times how many are then spoiled. The default is all.
	Spare, Times int
}

// Server stops when the test ends.
type Server struct {
	URL string

	handler http.Handler
	mutex   sync.Mutex
	plan    Plan
	seen    int
	spoiled int
}

// New serves handler faithfully, until Follow says otherwise.
func New(tb testing.TB, handler http.Handler) *Server {
	s := &Server{handler: handler}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Proxy is a handler that asks another of the test's servers.
func Proxy(tb testing.TB, address string) http.Handler {
	tb.Helper()
	target, err := url.Parse(address)
	if err != nil {
		tb.Fatal(err)
	}
	return httputil.NewSingleHostReverseProxy(target)
}

// Follow replaces the plan, and returns how many answers the last one spoiled.
func (s *Server) Follow(plan Plan) (spoiled int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	spoiled = s.spoiled
	s.plan, s.seen, s.spoiled = plan, 0, 0
	return spoiled
}

func (s *Server) faultFor(r *http.Request) Fault {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.plan.Fault == "" || !regexp.MustCompile(s.plan.Request).MatchString(r.Method+" "+r.URL.Path) {
		return ""
	}
	if s.seen++; s.seen <= s.plan.Spare || s.plan.Times > 0 && s.spoiled == s.plan.Times {
		return ""
	}
	s.spoiled++
	return s.plan.Fault
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	switch fault := s.faultFor(r); fault {
	case "":
		s.handler.ServeHTTP(w, r)
	case TooMany:
		w.WriteHeader(http.StatusTooManyRequests)
	case ServerError:
		w.WriteHeader(http.StatusInternalServerError)
	default:
		s.spoil(w, r, fault)
	}
}

func (s *Server) spoil(w http.ResponseWriter, r *http.Request, fault Fault) {
	answer := httptest.NewRecorder()
	s.handler.ServeHTTP(answer, r)
	body := answer.Body.Bytes()
	maps.Copy(w.Header(), answer.Header())
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	if fault == WrongBytes {
		for i := len(body) / 4; i < len(body)*3/4; i++ {
			body[i] = '?'
		}
		w.WriteHeader(answer.Code)
		_, _ = w.Write(body)
		return
	}
	// The headers alone would complete an empty answer.
	if len(body) > 0 {
		w.WriteHeader(answer.Code)
		_, _ = w.Write(body[:len(body)/2])
		_ = http.NewResponseController(w).Flush()
	}
	if fault == Stall {
		<-r.Context().Done()
	}
	panic(http.ErrAbortHandler)
}
