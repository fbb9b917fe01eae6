package coordinator

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"cratequake/internal/fleet/wire"
	"cratequake/internal/report"
	"cratequake/results"
)

//go:embed status.html
var statusPage string

// statusServer serves a coordinator's read-only pages.
type statusServer struct {
	*coordinator
	ctx context.Context

	// Reports are written one at a time, and each not again before its time in fresh.
	reporting sync.Mutex
	fresh     map[string]time.Time
}

func (c *coordinator) reports() string { return filepath.Join(wire.Dir(c.dirs), "reports") }

func (c *coordinator) serveStatus(ctx context.Context, on net.Listener) {
	// Reports are written on request, so this frees only the space of those that nobody asks for again.
	_ = os.RemoveAll(c.reports())
	functions := template.FuncMap{
		"verdicts": results.Verdicts, "segment": url.PathEscape,
		"ago": func(t time.Time) time.Duration { return time.Since(t).Round(time.Second) },
	}
	page := template.Must(template.New("").Funcs(functions).Parse(statusPage))
	s := &statusServer{coordinator: c, ctx: ctx, fresh: map[string]time.Time{}}
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(s, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", s.withStatus("text/html; charset=utf-8", func(w io.Writer, status wire.Status) error {
		return page.Execute(w, status)
	}))
	routes.HandleFunc("GET /status.json", s.withStatus("application/json", func(w io.Writer, status wire.Status) error {
		return json.NewEncoder(w).Encode(status)
	}))
	routes.HandleFunc("GET /healthz", s.serveHealth)
	routes.HandleFunc("GET /reports/{name}/{file...}", s.serveReport)
	routes.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	_ = server.Serve(on)
}

func (s *statusServer) withStatus(contentType string, write func(io.Writer, wire.Status) error) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		status, err := s.status(request.Context())
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", contentType)
		_ = write(w, status)
	}
}

func (s *statusServer) serveHealth(w http.ResponseWriter, request *http.Request) {
	err := s.problem()
	if err == nil {
		_, err = s.store.Unfinished(request.Context(), "")
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = w.Write([]byte("ok\n"))
}

// serveReport writes a report anew when its first page is asked for, so that the files of one visit belong together.
func (s *statusServer) serveReport(w http.ResponseWriter, request *http.Request) {
	name, file := request.PathValue("name"), request.PathValue("file")
	s.mutex.Lock()
	r := s.runs[name]
	s.mutex.Unlock()
	if r == nil {
		http.NotFound(w, request)
		return
	}
	dir := filepath.Join(s.reports(), fmt.Sprintf("%.8x", sha256.Sum256([]byte(name))))
	if file == "" {
		if err := s.refreshReport(name, dir); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
	}
	w.Header().Set("Cache-Control", "no-store")
	http.ServeFileFS(w, request, os.DirFS(dir), cmp.Or(file, "index.html"))
}

func (s *statusServer) refreshReport(name, dir string) error {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	began := time.Now()
	if began.Before(s.fresh[name]) {
		return nil
	}
	_, err := report.Write(s.ctx, s.store, name, report.HTML, dir)
	// However often the page is loaded, reports take at most a tenth of the time.
	s.fresh[name] = began.Add(10 * time.Since(began))
	return err
}

// Describe announces nothing, because the experiments in the labels come and go.
func (*statusServer) Describe(chan<- *prometheus.Desc) {}

// Collect gives the fleet's metrics.
func (s *statusServer) Collect(out chan<- prometheus.Metric) {
	emit := func(kind prometheus.ValueType, name, help string, value int64, labels prometheus.Labels) {
		description := prometheus.NewDesc("cratequake_"+name, help, nil, labels)
		if metric, err := prometheus.NewConstMetric(description, kind, float64(value)); err == nil {
			out <- metric
		}
	}
	gauge := func(name, help string, value int, labels prometheus.Labels) {
		emit(prometheus.GaugeValue, name, help, int64(value), labels)
	}
	s.mutex.Lock()
	counted, slots := s.counts, s.slots()
	s.mutex.Unlock()
	emit(prometheus.CounterValue, "results_total", "Final results stored.", counted.results, nil)
	emit(prometheus.CounterValue, "duplicate_results_total", "Duplicate results that were dropped.", counted.duplicates, nil)
	emit(prometheus.CounterValue, "requeued_subjects_total", "Subjects queued again because the queue lost their job.", counted.requeued, nil)
	emit(prometheus.CounterValue, "lost_builds_total", "Builds whose worker died or started failing.", counted.losses, nil)
	gauge("slots", "Subjects that the ready workers build at once.", slots, nil)

	status, _ := s.status(s.ctx)
	gauge("jobs", "Jobs in the queue.", status.Queue.Waiting, prometheus.Labels{"state": "waiting"})
	gauge("jobs", "Jobs in the queue.", status.Queue.Taken, prometheus.Labels{"state": "taken"})
	workers := map[string]int{wire.WorkerReady: 0, wire.WorkerSick: 0, wire.WorkerDraining: 0, wire.WorkerStopped: 0, workerLost: 0}
	for _, w := range status.Workers {
		workers[w.State]++
	}
	for state, n := range workers {
		gauge("workers", "Workers heard from in the last hour.", n, prometheus.Labels{"state": state})
	}
	for _, e := range status.Experiments {
		gauge("pending_subjects", "Subjects without a result.", e.Total-e.Done, prometheus.Labels{"experiment": e.Name})
		for verdict, n := range e.Verdicts {
			gauge("subjects", "Subjects with a result.", n, prometheus.Labels{"experiment": e.Name, "verdict": string(verdict)})
		}
	}
}
