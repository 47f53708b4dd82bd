//go:build long

package main

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func readYAML(t *testing.T, path string, value any) {
	t.Helper()
	if err := yaml.Unmarshal(readFile(t, path), value); err != nil {
		t.Fatal(err)
	}
}

// shop returns a copy of the example module, and a function that runs a CI script in it.
func shop(t *testing.T) (*trial, func(script string, settings ...string) string) {
	m := newTrial(t)
	m.must(os.RemoveAll(m.dir))
	m.must(os.CopyFS(m.dir, os.DirFS("example")))
	return m, func(script string, settings ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "bash", "-eo", "pipefail", "-c", script)
		cmd.Dir, cmd.Env = m.dir, append(append(settings, m.env...), "WINNOW_CACHE="+m.store, "PATH="+binDir+string(os.PathListSeparator)+os.Getenv("PATH"))
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		return string(out)
	}
}

// wantWholeRun checks that a merge reported the tests and the coverage of one go test.
func wantWholeRun(t *testing.T, m *trial, merged string) {
	t.Helper()
	whole := m.run("go", "test", "-v", "-coverprofile=whole.out")
	if want := fmt.Sprintf(" of %d tests", strings.Count(whole.stdout, "\n--- PASS")); !strings.Contains(merged, want) {
		t.Errorf("want %q in:\n%s", want, merged)
	}
	got, want := readFile(t, filepath.Join(m.dir, "cover.out")), readFile(t, filepath.Join(m.dir, "whole.out"))
	for line := range bytes.Lines(want) {
		if len(got) != len(want) || !bytes.Contains(got, line) {
			t.Fatalf("the merged profile is\n%s\nand go test's\n%s", got, want)
		}
	}
}

func TestGitHubExample(t *testing.T) {
	t.Parallel()
	need(t, "actionlint")
	m, run := shop(t)
	// With the action as a local one, actionlint checks its inputs too.
	workflow := strings.ReplaceAll(string(readFile(t, "example/ci/github.yml")), "winnow/winnow@main", "./action")
	m.write(map[string]string{".github/workflows/test.yml": workflow, "action/action.yml": string(readFile(t, "action.yml"))})
	run("git init -q && actionlint")

	var action struct {
		Runs struct{ Steps []struct{ Name, Run string } }
	}
	readYAML(t, "action.yml", &action)
	temp := t.TempDir()
	m.must(os.Symlink(binDir, filepath.Join(temp, "winnow-bin")))
	step := func(command, shard, args string) string {
		return run(action.Runs.Steps[2].Run, "RUNNER_TEMP="+temp, "WINNOW_COMMAND="+command, "WINNOW_SHARD="+shard, "WINNOW_ARGS="+args)
	}
	for k := 1; k <= 4; k++ {
		step("test", fmt.Sprintf("%d/4", k), fmt.Sprintf("-cover\n-save results/%d.winnow ./...", k))
	}
	wantWholeRun(t, m, step("merge", "", "-junit junit.xml -coverprofile cover.out results"))
}

func TestGitLabExample(t *testing.T) {
	t.Parallel()
	m, run := shop(t)
	var pipeline struct {
		Plan, Test, Report struct {
			Parallel int
			Script   []string
		}
	}
	readYAML(t, "example/ci/gitlab-ci.yml", &pipeline)
	run(pipeline.Plan.Script[0])
	for i := range pipeline.Test.Parallel {
		run(pipeline.Test.Script[0], fmt.Sprint("CI_NODE_INDEX=", i+1), fmt.Sprint("CI_NODE_TOTAL=", pipeline.Test.Parallel))
	}
	wantWholeRun(t, m, run(pipeline.Report.Script[0]))
}

func TestKubernetesExample(t *testing.T) {
	t.Parallel()
	need(t, "etcd", "kube-apiserver")
	m, run := shop(t)
	const path = "example/ci/kubernetes-job.yaml"
	var job struct {
		Spec struct {
			Completions int
			Template    struct {
				Spec struct{ Containers []struct{ Command []string } }
			}
		}
	}
	readYAML(t, path, &job)
	for i := range job.Spec.Completions {
		run(job.Spec.Template.Spec.Containers[0].Command[2], fmt.Sprint("JOB_COMPLETION_INDEX=", i), "RESULTS=results")
	}
	wantWholeRun(t, m, run("winnow merge -coverprofile cover.out results"))

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	m.must(err)
	m.write(map[string]string{
		"key.pem":    string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
		"tokens.csv": "token,admin,1,system:masters\n",
	})
	ports := freePorts(t, 3)
	etcd, peer, keyFile := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1], filepath.Join(m.dir, "key.pem")
	serve(t, func() bool { return true }, "etcd", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd, "--listen-peer-urls="+peer)

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}} // the server makes its own certificate
	create := func(manifest []byte) (status int, answer []byte) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost,
			"https://127.0.0.1:"+ports[2]+"/apis/batch/v1/namespaces/default/jobs?fieldValidation=Strict", bytes.NewReader(manifest))
		m.must(err)
		request.Header = http.Header{"Authorization": {"Bearer token"}, "Content-Type": {"application/yaml"}}
		if response, err := client.Do(request); err == nil {
			defer response.Body.Close()
			answer, _ = io.ReadAll(response.Body)
			status = response.StatusCode
		}
		return status, answer
	}
	// It is ready once it can tell what is wrong with a Job.
	wrong := bytes.Replace(readFile(t, path), []byte("restartPolicy: Never"), []byte("restartPolicy: Always"), 1)
	serve(t, func() bool { status, _ := create(wrong); return status == http.StatusUnprocessableEntity }, "kube-apiserver",
		"--etcd-servers="+etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--secure-port="+ports[2],
		"--cert-dir=.", "--token-auth-file="+filepath.Join(m.dir, "tokens.csv"), "--service-cluster-ip-range=10.0.0.0/24",
		"--service-account-issuer=https://127.0.0.1", "--service-account-key-file="+keyFile, "--service-account-signing-key-file="+keyFile)
	if status, answer := create(readFile(t, path)); status != http.StatusCreated {
		t.Errorf("the server answered %d: %s", status, answer)
	}
}
