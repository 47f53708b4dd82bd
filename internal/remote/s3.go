// Package remote reaches a bucket on any S3-compatible service, with the usual AWS settings.
package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/winnow/winnow/internal/store"
)

const (
	defaultTimeout = 5 * time.Second
	maxListed      = 300
	maxObject      = 256 << 20
)

// FromEnvironment returns the remote that $WINNOW_REMOTE names, or nil. It makes no request.
func FromEnvironment() (*store.Remote, error) {
	address := strings.TrimSpace(os.Getenv("WINNOW_REMOTE"))
	if address == "" {
		return nil, nil
	}
	// The address is not quoted, in case someone put a secret in it.
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "s3" || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Port() != "" {
		return nil, errors.New("write WINNOW_REMOTE as s3://bucket/prefix; a server's address goes in AWS_ENDPOINT_URL")
	}
	r := &store.Remote{Timeout: defaultTimeout}
	for name, p := range map[string]*bool{"WINNOW_REMOTE_WRITE": &r.Write, "WINNOW_REMOTE_OUTPUT": &r.WithOutput} {
		if text := os.Getenv(name); text != "" {
			if *p, err = strconv.ParseBool(text); err != nil {
				return nil, fmt.Errorf("%s takes true or false, not %q", name, text)
			}
		}
	}
	if text := os.Getenv("WINNOW_REMOTE_TIMEOUT"); text != "" {
		if r.Timeout, err = time.ParseDuration(text); err != nil || r.Timeout <= 0 || r.Timeout > 24*time.Hour {
			return nil, fmt.Errorf("WINNOW_REMOTE_TIMEOUT takes a time such as 10s, not %q", text)
		}
	}
	b := &bucket{name: u.Host, prefix: strings.TrimPrefix(strings.Trim(u.Path, "/")+"/", "/")}
	b.client = sync.OnceValues(func() (*s3.Client, error) { return connect(r.Timeout / 2) })
	r.Bucket = b
	return r, nil
}

type bucket struct {
	name, prefix string
	client       func() (*s3.Client, error)
}

func (b *bucket) String() string { return "s3://" + b.name + "/" + b.prefix }

func connect(patience time.Duration) (*s3.Client, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	settings, err := config.LoadDefaultConfig(ctx, config.WithDefaultRegion("us-east-1"), config.WithRetryMaxAttempts(2), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, err
	}
	if _, err := settings.Credentials.Retrieve(ctx); err != nil {
		settings.Credentials = aws.AnonymousCredentials{} // the bucket may be public, for pull requests from forks
	}
	return s3.NewFromConfig(settings, func(o *s3.Options) {
		// Other services seldom have a host name for each bucket, or Amazon's newer checksums. Objects carry their own.
		o.UsePathStyle = o.BaseEndpoint != nil
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	}), nil
}

// brief leaves out of an error what only the SDK's makers need.
func brief(doing string, err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		err = errors.New(strings.TrimSuffix(refusal.ErrorCode()+": "+refusal.ErrorMessage(), ": "))
	} else if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("it took too long; see WINNOW_REMOTE_TIMEOUT")
	} else if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("%s: %w", doing, err)
}

func (b *bucket) List(ctx context.Context, folder string) (names []string, err error) {
	client, err := b.client()
	if err != nil {
		return nil, err
	}
	out, err := client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: new(b.prefix + folder), MaxKeys: new(int32(maxListed))})
	if err != nil {
		return nil, brief("listing", err)
	}
	for _, object := range out.Contents {
		names = append(names, strings.TrimPrefix(aws.ToString(object.Key), b.prefix+folder))
	}
	return names, nil
}

func (b *bucket) Get(ctx context.Context, name string) ([]byte, error) {
	client, err := b.client()
	if err != nil {
		return nil, err
	}
	out, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: new(b.prefix + name)})
	if err != nil {
		return nil, brief("reading", err)
	}
	defer out.Body.Close()
	data, err := io.ReadAll(io.LimitReader(out.Body, maxObject))
	return data, brief("reading", err)
}

func (b *bucket) Put(ctx context.Context, name string, data []byte) error {
	client, err := b.client()
	if err == nil {
		_, err = client.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.name, Key: new(b.prefix + name), Body: bytes.NewReader(data)})
	}
	return brief("writing", err)
}
