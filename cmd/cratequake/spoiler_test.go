package main

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// serverFault is a way in which a server misbehaves.
type serverFault string

// The faults. spoilStall and spoilCut strike half way through the answer. spoilWrongBytes keeps its status, headers and length.
const (
	spoilStall       serverFault = "stall"
	spoilCut         serverFault = "cut"
	spoilTooMany     serverFault = "429"
	spoilServerError serverFault = "500"
	spoilWrongBytes  serverFault = "wrong bytes"
)

// serverFaults lists every fault.
func serverFaults() []serverFault {
	return []serverFault{spoilStall, spoilCut, spoilTooMany, spoilServerError, spoilWrongBytes}
}

// spoilPlan says which answers to spoil. The zero value spoils none.
type spoilPlan struct {
	Fault serverFault
	// Request is a regular expression for "METHOD PATH". The default is every request.
	Request string
	// Spare is how many such requests pass first, and Times how many are then spoiled. The default is all.
	Spare, Times int
}

// spoiler serves any handler on loopback, and spoils its answers on request. It stops when the test ends.
type spoiler struct {
	URL string

	handler http.Handler
	mutex   sync.Mutex
	plan    spoilPlan
	seen    int
	spoiled int
}

// newSpoiler serves handler faithfully, until Follow says otherwise.
func newSpoiler(tb testing.TB, handler http.Handler) *spoiler {
	s := &spoiler{handler: handler}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// proxyTo is a handler that asks another of the test's servers.
func proxyTo(tb testing.TB, address string) http.Handler {
	tb.Helper()
	target, err := url.Parse(address)
	if err != nil {
		tb.Fatal(err)
	}
	return httputil.NewSingleHostReverseProxy(target)
}

// Follow replaces the plan, and returns how many answers the last one spoiled.
func (s *spoiler) Follow(plan spoilPlan) (spoiled int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	spoiled = s.spoiled
	s.plan, s.seen, s.spoiled = plan, 0, 0
	return spoiled
}

func (s *spoiler) faultFor(r *http.Request) serverFault {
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

func (s *spoiler) serve(w http.ResponseWriter, r *http.Request) {
	switch fault := s.faultFor(r); fault {
	case "":
		s.handler.ServeHTTP(w, r)
	case spoilTooMany:
		// A git server's throttle is waited out, unless it is to last for longer than anyone would wait.
		if strings.HasSuffix(r.URL.RequestURI(), "git-upload-pack") {
			w.Header().Set("Retry-After", "86400")
		}
		w.WriteHeader(http.StatusTooManyRequests)
	case spoilServerError:
		w.WriteHeader(http.StatusInternalServerError)
	default:
		s.spoil(w, r, fault)
	}
}

func (s *spoiler) spoil(w http.ResponseWriter, r *http.Request, fault serverFault) {
	answer := httptest.NewRecorder()
	s.handler.ServeHTTP(answer, r)
	body := answer.Body.Bytes()
	maps.Copy(w.Header(), answer.Header())
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	if fault == spoilWrongBytes {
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
	if fault == spoilStall {
		<-r.Context().Done()
	}
	panic(http.ErrAbortHandler)
}
