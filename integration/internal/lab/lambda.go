package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	awscredentials "github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/offramp/offramp/integration/internal/awslab"
	"github.com/offramp/offramp/integration/internal/programs"
)

// Schedule is the payload of a scheduled invocation.
const Schedule = `{"source":"aws.events","detail-type":"Scheduled Event","detail":{}}`

// Mapping is the Caller of the calls that Poll makes.
const Mapping = "mapping"

// Lambda is the built bootstrap under AWS's runtime interface emulator, which runs one invocation at a time.
type Lambda struct {
	emulator *Handler
	url      string
	pidFile  string

	mu          sync.Mutex
	invocations []Invocation
}

// Invocation is one call of the function.
type Invocation struct {
	// Messages are the ids that it was given; Unfinished are those that it reported back.
	Messages, Unfinished []string
	// Failure is the reply if the function failed, died or timed out.
	Failure string
}

// Lambda starts the function, set up as by Serve.
func (l *Lab) Lambda(timeout time.Duration, env ...string) *Lambda {
	l.t.Helper()
	bootstrap, err := l.pool.bootstrap()
	l.Must(err)
	return l.LambdaFrom(bootstrap, timeout, env...)
}

// LambdaFrom is Lambda for a bootstrap other than the lab's own build.
func (l *Lab) LambdaFrom(bootstrap string, timeout time.Duration, env ...string) *Lambda {
	l.t.Helper()
	emulator, err := programs.Find(l.ctx, "aws-lambda-rie")
	l.Must(err)
	ports, err := freePorts(2)
	l.Must(err)
	address := fmt.Sprintf("127.0.0.1:%d", ports[0])
	f := &Lambda{url: "http://" + address + "/2015-03-31/functions/function/invocations", pidFile: l.plane.dir.file(address + ".pid")}

	// The emulator starts the function itself, so only the function can say which process it is.
	launcher := l.plane.dir.file(address + ".sh")
	l.Must(os.WriteFile(launcher, []byte(`echo $$ >"$1"; exec "$2"`), 0o600))
	f.emulator = l.StartProgram(emulator, []string{
		"--runtime-interface-emulator-address", address, "--runtime-api-address", fmt.Sprintf("127.0.0.1:%d", ports[1]),
		"/bin/sh", launcher, f.pidFile, bootstrap,
	}, append(env, fmt.Sprintf("AWS_LAMBDA_FUNCTION_TIMEOUT=%.0f", timeout.Seconds()), "LOG_LEVEL=fatal")...)
	l.functions = append(l.functions, f)

	l.Must(poll(l.ctx, "the Lambda emulator to listen", Patience, func() (bool, error) {
		conn, err := new(net.Dialer).DialContext(l.ctx, "tcp", address)
		if err != nil {
			return false, f.emulator.process.unexpectedExit()
		}
		return true, conn.Close()
	}))
	return f
}

// Logs returns the function's log, without the emulator's own lines and the metrics.
func (f *Lambda) Logs() Logs {
	return f.emulator.Logs().Where(func(l Log) bool { return l.Level != "" })
}

// Metrics returns the lines in CloudWatch's embedded format.
func (f *Lambda) Metrics() Logs {
	return f.emulator.Logs().Where(func(l Log) bool { return l.Field("_aws") != "" })
}

// Invocations returns those that have ended.
func (f *Lambda) Invocations() []Invocation {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.invocations)
}

// Kill ends the function's process, as running out of memory would. The next invocation starts cold.
func (f *Lambda) Kill() {
	if pid, err := f.pid(); err == nil && os.Remove(f.pidFile) == nil {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have exited already
		f.emulator.lab.recorder.add(Entry{Kind: HandlerKilled})
	}
}

// pid fails before the first invocation.
func (f *Lambda) pid() (int, error) {
	text, err := os.ReadFile(f.pidFile)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}

// Invoke calls the function and waits for its answer.
func (f *Lambda) Invoke(payload string) Invocation {
	l := f.emulator.lab
	l.t.Helper()
	invocation, err := f.invoke(l.ctx, []byte(payload), nil)
	l.Must(err)
	return invocation
}

func (f *Lambda) invoke(ctx context.Context, payload []byte, messages []string) (Invocation, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, f.url, bytes.NewReader(payload))
	if err != nil {
		return Invocation{}, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return Invocation{}, fmt.Errorf("invoke the function: %w", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return Invocation{}, fmt.Errorf("invoke the function: %w", err)
	}

	// The emulator answers 200 to errors and timeouts too.
	invocation := Invocation{Messages: messages}
	var reply events.SQSEventResponse
	if json.Unmarshal(body, &reply) != nil || reply.BatchItemFailures == nil {
		invocation.Failure = fmt.Sprintf("%s: %s", response.Status, body)
	}
	for _, item := range reply.BatchItemFailures {
		if !slices.Contains(messages, item.ItemIdentifier) {
			return Invocation{}, fmt.Errorf("the function reported the unknown message %q, which fails its whole batch", item.ItemIdentifier)
		}
		invocation.Unfinished = append(invocation.Unfinished, item.ItemIdentifier)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.invocations = append(f.invocations, invocation)
	return invocation, nil
}

// Poll plays the event source mapping for the lab's queue, until the lab closes.
func (f *Lambda) Poll() {
	l := f.emulator.lab
	client := sqs.New(sqs.Options{
		Region:       awslab.Region,
		BaseEndpoint: aws.String(l.Cloud.URL()),
		Credentials:  awscredentials.NewStaticCredentialsProvider(Mapping, Mapping, ""),
	})
	l.tasks.start(func(ctx context.Context) (err error) {
		for err == nil {
			err = f.deliver(ctx, client, l.Queue)
		}
		return err
	})
}

func (f *Lambda) deliver(ctx context.Context, client *sqs.Client, queue *awslab.Queue) error {
	received, err := client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: aws.String(queue.URL()), MaxNumberOfMessages: 10, WaitTimeSeconds: 20,
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
	})
	if err != nil || len(received.Messages) == 0 {
		return err
	}
	var batch events.SQSEvent
	var ids []string
	for _, m := range received.Messages {
		ids = append(ids, *m.MessageId)
		batch.Records = append(batch.Records, events.SQSMessage{
			MessageId: *m.MessageId, ReceiptHandle: *m.ReceiptHandle, Body: *m.Body, Md5OfBody: *m.MD5OfBody,
			Attributes: m.Attributes, EventSource: "aws:sqs", EventSourceARN: queue.ARN(), AWSRegion: awslab.Region,
		})
	}
	payload, err := json.Marshal(batch)
	if err != nil {
		return err
	}
	invocation, err := f.invoke(ctx, payload, ids)
	if err != nil || invocation.Failure != "" {
		return err
	}
	for _, r := range batch.Records {
		if !slices.Contains(invocation.Unfinished, r.MessageId) {
			// The function may have deleted it already.
			_, _ = client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: aws.String(queue.URL()), ReceiptHandle: &r.ReceiptHandle})
		}
	}
	return nil
}
