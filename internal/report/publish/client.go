package publish

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"cratequake/internal/fault"
	"cratequake/internal/httpclient"
	"cratequake/internal/text/redact"
)

const requestAttempts = 5

// newS3Client returns a client for the server that has the bucket.
func newS3Client(ctx context.Context, bucket string) (*minio.Client, error) {
	settings, err := loadAWSSettings(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := settings.keys.get(ctx); err != nil {
		return nil, err
	}
	// Amazon's old address for all regions does not reach the newer ones.
	if settings.endpoint == "" || strings.TrimSuffix(settings.endpoint, "/") == "https://s3.amazonaws.com" {
		settings.region = cmp.Or(amazonRegion(ctx, settings, bucket), settings.region, defaultRegion)
		if settings.endpoint, err = amazonEndpoint(ctx, settings.region); err != nil {
			return nil, err
		}
	}
	invalid := fault.Input("the S3 endpoint is %q; set AWS_ENDPOINT_URL or the profile's endpoint_url to "+
		"https://HOST:PORT or http://HOST:PORT, with no path", redact.Secrets(settings.endpoint))
	endpoint, err := url.Parse(settings.endpoint)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, invalid
	}
	// The S3 client repeats requests itself, since it must sign each anew.
	transport := settings.transport.Clone()
	transport.ResponseHeaderTimeout, transport.DisableCompression = time.Minute, true
	client, err := minio.New(endpoint.Host, &minio.Options{
		Transport:  transport,
		Creds:      credentials.New(settings.keys),
		Secure:     endpoint.Scheme == "https",
		Region:     settings.region,
		MaxRetries: requestAttempts,
	})
	if err != nil {
		return nil, invalid
	}
	return client, nil
}

// amazonEndpoint is the address of S3 in a region. Its domain differs in China and elsewhere, and is that of STS there.
func amazonEndpoint(ctx context.Context, region string) (string, error) {
	found, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, sts.EndpointParameters{Region: &region})
	if err != nil {
		return "", fault.Input("%q is not an AWS region; set AWS_REGION or the profile's region to one such as eu-west-1", region)
	}
	return "https://s3." + strings.TrimPrefix(found.URI.Host, "sts."), nil
}

// amazonRegion asks where a bucket is, since the region that is set may only be the user's usual one.
// Amazon names the region to anyone, also in a refusal or a redirect, so keys that may only write are enough.
// Without an answer it is empty, and the upload then reports what is wrong.
func amazonRegion(ctx context.Context, settings awsSettings, bucket string) (region string) {
	endpoint, err := amazonEndpoint(ctx, cmp.Or(settings.region, defaultRegion))
	if err != nil {
		return ""
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, endpoint+"/"+bucket, nil)
	if err != nil {
		return ""
	}
	client := httpclient.New("correct AWS_REGION")
	client.Transport = func() (*http.Transport, error) { return settings.transport, nil }
	_ = client.Do(request, func(answer *http.Response) error {
		region = answer.Header.Get("X-Amz-Bucket-Region")
		return nil
	})
	return region
}
