package publish

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"cratequake/internal/fault"
	"cratequake/internal/httpclient"
	"cratequake/internal/text/redact"
)

const (
	requestAttempts   = 5
	credentialTimeout = 30 * time.Second
)

// newS3Client reads the usual AWS variables and files.
func newS3Client(ctx context.Context) (*minio.Client, error) {
	text := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com")
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, fault.Input("AWS_ENDPOINT_URL is %q; set it to a server with no path, such as https://HOST:PORT", redact.Secrets(text))
	}
	keys, err := findCredentials(ctx)
	if err != nil {
		return nil, err
	}
	shared, err := httpclient.Transport()
	if err != nil {
		return nil, err
	}
	// The S3 client repeats requests itself, since it must sign each anew.
	transport := shared.Clone()
	transport.ResponseHeaderTimeout, transport.DisableCompression = time.Minute, true
	client, err := minio.New(endpoint.Host, &minio.Options{
		Transport:  transport,
		Creds:      keys,
		Secure:     endpoint.Scheme == "https",
		Region:     cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		MaxRetries: requestAttempts,
	})
	if err != nil {
		return nil, fault.Input("cannot use %q (%w); correct AWS_ENDPOINT_URL", redact.Secrets(text), err)
	}
	return client, nil
}

func findCredentials(ctx context.Context) (*credentials.Credentials, error) {
	providers := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	// With none of these set, the provider would probe the instance metadata address, which nobody asked for.
	if cmp.Or(os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"), os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"),
		os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")) != "" {
		providers = append(providers, &credentials.IAM{})
	}
	var why string
	for _, provider := range providers {
		keys := credentials.New(provider)
		value, err := keys.GetWithContext(&credentials.CredContext{Client: &http.Client{Timeout: credentialTimeout}, Context: ctx})
		if err == nil && value.AccessKeyID != "" && value.SecretAccessKey != "" {
			redact.Remember(value.SecretAccessKey)
			redact.Remember(value.SessionToken)
			return keys, nil
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			why = " (" + redact.Message(err.Error()) + ")"
		}
	}
	return nil, cmp.Or(ctx.Err(), fault.Input("found no S3 credentials%s; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE", why))
}
