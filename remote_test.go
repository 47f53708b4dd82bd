//go:build long

package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/klauspost/compress/snappy"

	"github.com/winnow/winnow/internal/store"
)

const identities = `{"identities": [
	{"name": "writer", "credentials": [{"accessKey": "writer", "secretKey": "writer-secret"}], "actions": ["Admin", "Read", "List", "Write"]},
	{"name": "reader", "credentials": [{"accessKey": "reader", "secretKey": "reader-secret"}], "actions": ["Read", "List"]}]}`

var remoteModule = map[string]string{
	"go.mod": "module example.com/m\n\ngo 1.26\n",
	"m.go":   "package m\n\nfunc One() int { return 1 }\nfunc Two() int { return 2 }\n",
	"m_test.go": `package m

import (
	"os"
	"testing"
)

func TestOne(t *testing.T) {
	if t.Log("private output", os.Getenv("TOKEN")); One() != 1 {
		t.Fail()
	}
}

func TestTwo(t *testing.T) { t.Run("sub", func(*testing.T) { Two() }) }

func TestPath(t *testing.T) {
	if testing.Short() {
		t.Run(os.Getenv("PHRASE"), func(*testing.T) {})
	} else {
		os.Stat("/nowhere/" + os.Getenv("TOKEN"))
	}
}
`,
}

// A relay stands between winnow and a real server, to see what passes and to spoil it.
type relay struct {
	mu       sync.Mutex
	requests []string
	uploaded []byte
	spoil    func(*http.Response, []byte) []byte
}

func (r *relay) set(spoil func(*http.Response, []byte) []byte) (requests []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	requests, r.requests, r.spoil = r.requests, nil, spoil
	return requests
}

func (r *relay) to(server string) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server})
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	proxy.ModifyResponse = func(response *http.Response) error {
		body, err := io.ReadAll(response.Body)
		r.mu.Lock()
		spoil := r.spoil
		r.mu.Unlock()
		if spoil != nil {
			body = spoil(response, body)
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
		return err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		var object struct{ Entry []byte }
		_ = store.Decode(body[min(len(body), sha256.Size):], &object) // only a write has one
		text, _ := snappy.Decode(nil, object.Entry)
		r.mu.Lock()
		r.requests, r.uploaded = append(r.requests, request.Method), append(r.uploaded, text...)
		r.mu.Unlock()
		request.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, request)
	})
}

func startSeaweed(t *testing.T) (address string, kill func()) {
	need(t, "weed")
	dir, ports := t.TempDir(), freePorts(t, 8)
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{
		"server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=" + dir, "-s3.config=" + filepath.Join(dir, "s3.json"), "-s3.port.iceberg=0",
		"-master.volumeSizeLimitMB=16", "-master.telemetry=false", "-volume.minFreeSpace=0", "-master.raftHashicorp", "-master.electionTimeout=500ms",
		"-filer.localSocket=" + filepath.Join(dir, "f"), "-s3.localSocket=" + filepath.Join(dir, "s"),
	}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%s", part, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%s", part, ports[2*i+1]))
	}
	address = "127.0.0.1:" + ports[0]
	client := s3.New(s3.Options{
		Region: "us-east-1", BaseEndpoint: new("http://" + address), UsePathStyle: true, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider("writer", "writer-secret", ""),
	})
	return address, serve(t, func() bool {
		_, _ = client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("records")}) // the next request tells
		_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new("records"), Key: new("ready"), Body: bytes.NewReader(make([]byte, 4096))})
		return err == nil
	}, "weed", args...)
}

// useServer points a module's runs at a server, with none of the machine's own AWS settings.
func (m *trial) useServer(endpoint, user string, settings ...string) {
	m.env = slices.Concat(slices.DeleteFunc(m.env, func(s string) bool { return strings.HasPrefix(s, "AWS_") }), []string{
		"WINNOW_REMOTE_TIMEOUT=1m", "AWS_ENDPOINT_URL=" + endpoint, "AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_ACCESS_KEY_ID=" + user, "AWS_SECRET_ACCESS_KEY=" + user + "-secret",
	}, settings)
}

func TestRemoteStore(t *testing.T) {
	t.Parallel()
	address, kill := startSeaweed(t)
	var between relay
	front := httptest.NewServer(between.to(address))
	defer front.Close()

	// Each clone is at a path of its own, with an empty store.
	clone := func(user string, settings ...string) *trial {
		m := newTrial(t)
		m.write(remoteModule)
		m.useServer(front.URL, user, append([]string{"WINNOW_REMOTE=s3://records/team", "TOKEN=hush-hush"}, settings...)...)
		return m
	}
	check := func(what string, m *trial, status int, warning, counts string) result {
		t.Helper()
		got := m.run("winnow", "test", "-v")
		if got.status != status || !strings.Contains(got.stderr, "ran "+counts) ||
			strings.Contains(got.stderr, "warning") != (warning != "") || !strings.Contains(got.stderr, warning) {
			t.Errorf("%s: want status %d, %s run and the warning %q; got %d:\n%s", what, status, counts, warning, got.status, got.stderr)
		}
		return got
	}
	broken := func(settings ...string) *trial {
		m := clone("reader", settings...)
		m.write(map[string]string{"m.go": strings.Replace(remoteModule["m.go"], "return 1", "return -1", 1)})
		return m
	}

	first := clone("writer")
	check("first run", first, 0, "", "3 of 3")
	if requests := between.set(nil); !slices.Equal(requests, []string{"GET"}) {
		t.Errorf("a run that was not asked to write made the requests %v", requests)
	}
	check("refused write", clone("reader", "WINNOW_REMOTE_WRITE=true"), 0, "AccessDenied", "3 of 3")
	if got := first.run("winnow", "cache", "push", "-junit", "junit.xml", "-shard=1/2"); !strings.Contains(got.stdout, "pushed   1 ") {
		t.Fatalf("cache push: %v", got)
	}

	// TestPath's record would give the variable's value away, so it stays at home.
	between.set(nil)
	got := check("fresh clone", clone("reader"), 0, "", "1 of 3")
	if requests := between.set(nil); len(requests) != 2 || !strings.Contains(got.stdout, "--- PASS: TestTwo/sub") || strings.Contains(got.stdout, "private") {
		t.Errorf("a fresh clone made the requests %v, and printed:\n%s", requests, got.stdout)
	}
	check("one line edited", broken(), 1, "", "2 of 3")
	check("another value", clone("reader", "TOKEN=other"), 0, "", "2 of 3")

	clone("writer", "WINNOW_REMOTE_WRITE=true").run("winnow", "mutate")
	if got := clone("reader").run("winnow", "mutate"); !strings.Contains(got.stderr, "(5 reused)") {
		t.Errorf("mutate did not reuse the remote's verdicts:\n%s", got.stderr)
	}
	clone("writer", "WINNOW_REMOTE_WRITE=true", "PHRASE=hush now").run("winnow", "test", "-short")
	if text := string(between.uploaded); !strings.Contains(text, "TestOne") || strings.Contains(text, "hush") || strings.Contains(text, "private output") {
		t.Errorf("this left the machine: %q", text)
	}

	check("wrong key", clone("nobody"), 0, "InvalidAccessKeyId", "3 of 3")
	isObject := func(r *http.Response) bool { return !r.Request.URL.Query().Has("list-type") }
	between.set(func(r *http.Response, body []byte) []byte {
		if isObject(r) {
			body[len(body)/2] ^= 1
		}
		return body
	})
	check("damaged", broken(), 1, "is damaged", "3 of 3")
	between.set(func(r *http.Response, _ []byte) []byte { <-r.Request.Context().Done(); return nil })
	check("hanging", broken("WINNOW_REMOTE_TIMEOUT=300ms"), 1, "took too long", "3 of 3")
	between.set(func(_ *http.Response, body []byte) []byte { kill(); return body })
	check("killed after the listing", broken("WINNOW_REMOTE_WRITE=true"), 1, "reading", "3 of 3")
}
