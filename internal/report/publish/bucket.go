package publish

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
)

// An encrypted object's ETag is not its checksum, so each object carries the checksum too.
const checksumField = "Cratequake-Md5"

// A file may take requestTimeout, and a second more for each slowestRate bytes.
const slowestRate = 16 << 10

var requestTimeout = 3 * time.Minute // a variable, so that tests need not wait

// bucketUpload sends one report to one prefix.
type bucketUpload struct {
	client *minio.Client
	to     Destination
	stored map[string]storedObject // by key
}

type storedObject struct {
	size int64
	etag string
}

func toBucket(ctx context.Context, r report, to Destination) (Summary, error) {
	client, err := newS3Client(ctx, to.bucket)
	if err != nil {
		return Summary{}, err
	}
	u := &bucketUpload{client: client, to: to, stored: map[string]storedObject{}}
	var summary Summary
	if err = u.list(ctx, r); err == nil {
		summary, err = r.sendAll(ctx, u.send)
	}
	if err != nil {
		return summary, cmp.Or(ctx.Err(), u.explain(err))
	}
	summary.URL = u.url(r.entry().name)
	return summary, nil
}

// list reads only the folders that the report has, since the prefix may hold many other reports.
func (u *bucketUpload) list(ctx context.Context, r report) error {
	listed := map[string]bool{}
	for _, f := range r.files {
		top, _, nested := strings.Cut(f.name, "/")
		options := minio.ListObjectsOptions{Prefix: u.to.prefix}
		if nested {
			options = minio.ListObjectsOptions{Prefix: u.to.prefix + top + "/", Recursive: true}
		}
		if listed[options.Prefix] {
			continue
		}
		listed[options.Prefix] = true
		if err := u.listFolder(ctx, options); err != nil {
			if minio.ToErrorResponse(err).Code == minio.AccessDenied {
				return nil // keys that may only write send everything
			}
			return err
		}
	}
	return nil
}

// listFolder asks again after an answer that was cut or damaged. The client repeats only requests that got none, or an error.
func (u *bucketUpload) listFolder(ctx context.Context, options minio.ListObjectsOptions) error {
	const attempts = 3
	for attempt := 1; ; attempt++ {
		err := u.listOnce(ctx, options)
		if err == nil || ctx.Err() != nil || attempt == attempts || errors.As(err, new(minio.ErrorResponse)) || errors.As(err, new(*url.Error)) {
			return err
		}
	}
}

func (u *bucketUpload) listOnce(ctx context.Context, options minio.ListObjectsOptions) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for object := range u.client.ListObjectsIter(ctx, u.to.bucket, options) {
		if object.Err != nil {
			return object.Err
		}
		u.stored[object.Key] = storedObject{object.Size, strings.Trim(object.ETag, `"`)}
	}
	return ctx.Err()
}

func (u *bucketUpload) send(ctx context.Context, f file) (sent bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout+time.Duration(f.size/slowestRate)*time.Second)
	defer cancel()
	sum, err := checksum(os.Open(f.source))
	if err != nil {
		return false, err
	}
	key, ours := u.to.prefix+f.name, hex.EncodeToString(sum)
	if stored, exists := u.stored[key]; exists && stored.size == f.size {
		if stored.etag == ours {
			return false, nil
		}
		info, err := u.client.StatObject(ctx, u.to.bucket, key, minio.StatObjectOptions{})
		if err == nil && info.UserMetadata[checksumField] == ours {
			return false, nil
		}
	}
	options := minio.PutObjectOptions{
		ContentType:  contentType(f.name),
		UserMetadata: map[string]string{checksumField: ours},
		// One plain request with a checksum is what every compatible store takes and verifies.
		DisableMultipart: true, SendContentMd5: true, DisableContentSha256: true,
	}
	if path.Ext(f.name) == ".html" {
		options.CacheControl = "no-cache" // a page keeps its name when its content changes
	}
	_, err = u.client.FPutObject(ctx, u.to.bucket, key, f.source, options)
	return err == nil, err
}

func (u *bucketUpload) explain(err error) error {
	answer, _ := errors.AsType[minio.ErrorResponse](err)
	switch status := answer.StatusCode; {
	case answer.Code == minio.NoSuchBucket:
		return fault.Input("the bucket %s does not exist; create it, or check AWS_ENDPOINT_URL", u.to.bucket)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fault.Input("the S3 server does not speak HTTPS; begin AWS_ENDPOINT_URL or the profile's endpoint_url with http://")
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fmt.Errorf("%s denies access (%s); check the credentials and the bucket's policy", u.to, redact.Message(err.Error()))
	case status >= 300 && status < 500 && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout &&
		answer.Code != "RequestTimeout" && answer.Code != "BadDigest":
		return fmt.Errorf("%s refused (%s); check AWS_REGION and AWS_ENDPOINT_URL", u.to, redact.Message(err.Error()))
	}
	return fault.Transient(fmt.Errorf("publishing to %s: %s; run the command again to send the rest", u.to, redact.Message(err.Error())))
}

// url is the object's own address, which a browser can open if the bucket is public. At Amazon the endpoint is its region's.
func (u *bucketUpload) url(name string) string {
	address := *u.client.EndpointURL()
	address.Path = "/" + u.to.bucket + "/" + u.to.prefix + name
	// Amazon's certificate does not cover a bucket with a dot in its name.
	if s3utils.IsAmazonEndpoint(*u.client.EndpointURL()) && !strings.Contains(u.to.bucket, ".") {
		address.Host, address.Path = u.to.bucket+"."+address.Host, "/"+u.to.prefix+name
	}
	return address.String()
}

// The machine's own table varies, and lacks some of these.
var contentTypes = map[string]string{
	".html":  "text/html; charset=utf-8",
	".css":   "text/css; charset=utf-8",
	".js":    "text/javascript; charset=utf-8",
	".json":  "application/json",
	".jsonl": "application/x-ndjson",
	".sarif": "application/sarif+json",
	".xml":   "application/xml",
	".svg":   "image/svg+xml",
	".csv":   "text/csv; charset=utf-8",
	".md":    "text/markdown; charset=utf-8",
	".txt":   "text/plain; charset=utf-8",
	".log":   "text/plain; charset=utf-8",
	".gz":    "application/gzip",
	".zst":   "application/zstd",
}

// contentType goes by the name alone: a stranger's log must never be taken for a page.
func contentType(name string) string {
	extension := strings.ToLower(path.Ext(name))
	return cmp.Or(contentTypes[extension], mime.TypeByExtension(extension), "application/octet-stream")
}
