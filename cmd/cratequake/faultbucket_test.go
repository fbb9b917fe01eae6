package main

import (
	"bytes"
	"io"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

func objectsOf(t *testing.T, backend *s3mem.Backend, bucket string) map[string]string {
	t.Helper()
	listing, err := backend.ListBucket(bucket, nil, gofakes3.ListBucketPage{})
	orFail(t, err)
	objects := map[string]string{}
	for _, listed := range listing.Contents {
		object, err := backend.GetObject(bucket, listed.Key, nil)
		orFail(t, err)
		content, err := io.ReadAll(object.Contents)
		orFail(t, err)
		objects[listed.Key] = string(content)
	}
	return objects
}

func TestFaultBucket(t *testing.T) {
	t.Parallel()
	s := finishedScene(t)
	s.want(0, "report", s.experiment, "--out", "report")
	report := filesOf(t, filepath.Join(s.dir, "report"))
	s.setenv("AWS_ACCESS_KEY_ID", "test-key")
	s.setenv("AWS_SECRET_ACCESS_KEY", "test-secret")
	s.setenv("AWS_REGION", "us-east-1")
	s.setenv("AWS_EC2_METADATA_DISABLED", "true")
	const bucket = "reports"
	publish := []string{"publish", s.experiment, "--to", "s3://" + bucket}

	for _, request := range []string{"GET", "PUT"} {
		for _, fault := range serverFaults() {
			t.Run(request+" "+string(fault), func(t *testing.T) {
				plan := spoilPlan{Fault: fault, Request: request}
				if fault == spoilStall {
					onlyWhenSoaking(t)
				}
				if fault == spoilStall || !soaking() {
					plan.Times = 1
				}
				w, backend := s.in(t), s3mem.New()
				orFail(t, backend.CreateBucket(bucket))
				s3 := gofakes3.New(backend).Server()
				server := newSpoiler(t, s3)
				server.Follow(plan)
				w.setenv("AWS_ENDPOINT_URL", server.URL)
				got := w.run(publish...)
				if server.Follow(spoilPlan{}) == 0 {
					t.Error("no answer was spoiled")
				}
				if got.status != 0 {
					if plan.Times == 1 {
						t.Errorf("one bad answer ended the upload: %s", got)
					}
					wantText(t, got.stderr, "run the command again")
					w.want(0, publish...)
				}
				if diff := cmp.Diff(report, objectsOf(t, backend, bucket)); diff != "" {
					t.Errorf("%.2000s", diff)
				}
			})
		}
	}

	t.Run("wrong bytes on the way there", func(t *testing.T) {
		w, backend := s.in(t), s3mem.New()
		orFail(t, backend.CreateBucket(bucket))
		s3 := gofakes3.New(backend).Server()
		w.setenv("AWS_ENDPOINT_URL", newSpoiler(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(bytes.ToUpper(body)))
			s3.ServeHTTP(w, r)
		})).URL)
		w.want(exitUnfinished, publish...)
		if stored := objectsOf(t, backend, bucket); len(stored) > 0 {
			t.Errorf("%d spoiled files were stored", len(stored))
		}
	})
	s.wantNoLeftovers()
}
