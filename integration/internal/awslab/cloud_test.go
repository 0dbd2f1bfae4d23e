package awslab_test

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"

	"github.com/offramp/offramp/integration/internal/awslab"
)

// An account is a Cloud with real SDK clients, configured by Env alone, that never retry.
type account struct {
	*awslab.Cloud
	t   *testing.T
	sqs *sqs.Client
	asg *autoscaling.Client
	ec2 *ec2.Client

	mu     sync.Mutex
	events []string
}

func newAccount(t *testing.T) *account {
	t.Helper()
	cloud, err := awslab.Start()
	ok(t, err)
	t.Cleanup(cloud.Close)
	t.Setenv("AWS_PROFILE", "the-developers-own")
	for _, setting := range cloud.Env() {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	cfg, err := config.LoadDefaultConfig(t.Context(), config.WithRetryMaxAttempts(1))
	ok(t, err)
	a := &account{Cloud: cloud, t: t, sqs: sqs.NewFromConfig(cfg), asg: autoscaling.NewFromConfig(cfg), ec2: ec2.NewFromConfig(cfg)}
	cloud.SetShutdownDelay(time.Hour)
	cloud.Observe(func(e awslab.Event) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.events = append(a.events, strings.TrimSpace(string(e.Kind)+" "+e.Hook+" "+e.Result))
	})
	return a
}

func (a *account) seen() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return append([]string(nil), a.events...)
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func refused(t *testing.T, err error, code, message string) {
	t.Helper()
	apiErr, is := errors.AsType[smithy.APIError](err)
	if !is || apiErr.ErrorCode() != code || !strings.Contains(apiErr.ErrorMessage(), message) {
		t.Errorf("got %v, want %s with %q", err, code, message)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func eventually(t *testing.T, done func() bool) {
	t.Helper()
	for end := time.Now().Add(10 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("timed out")
		}
	}
}

func TestUnsignedMisscopedAndUnknownCallsAreRefused(t *testing.T) {
	a, ctx := newAccount(t), t.Context()
	unsigned := func(o *autoscaling.Options) { o.Credentials = nil }
	elsewhere := func(o *autoscaling.Options) { o.Region = "us-east-1" }
	refused(t, errorOf(a.asg.DescribeAutoScalingGroups(ctx, nil, unsigned)), "MissingAuthenticationToken", "")
	refused(t, errorOf(a.asg.DescribeAutoScalingGroups(ctx, nil, elsewhere)), "SignatureDoesNotMatch", awslab.Region)
	refused(t, errorOf(a.asg.DescribePolicies(ctx, nil)), "InvalidAction", "DescribePolicies")
	refused(t, errorOf(a.sqs.ListQueues(ctx, nil)), "InvalidAction", "ListQueues")
	refused(t, errorOf(a.ec2.DescribeVpcs(ctx, nil)), "InvalidAction", "DescribeVpcs")
}

func TestFaultsTakeEachServicesShape(t *testing.T) {
	a, ctx := newAccount(t), t.Context()
	for _, tc := range []struct {
		fault         *awslab.Fault
		sqs, asg, ec2 string
	}{
		{awslab.Throttled(), "RequestThrottled", "Throttling", "RequestLimitExceeded"},
		{awslab.Denied(), "AccessDenied", "AccessDenied", "UnauthorizedOperation"},
		{awslab.Unavailable(), "ServiceUnavailable", "ServiceUnavailable", "Unavailable"},
		{&awslab.Fault{Code: "Odd"}, "Odd", "Odd", "Odd"},
	} {
		remove := a.Intercept(func(awslab.Call) *awslab.Fault { return tc.fault })
		refused(t, errorOf(a.sqs.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: new("q")})), tc.sqs, "")
		refused(t, errorOf(a.asg.DescribeAutoScalingGroups(ctx, nil)), tc.asg, "")
		refused(t, errorOf(a.ec2.DescribeInstances(ctx, nil)), tc.ec2, "")
		remove()
	}
	ok(t, errorOf(a.ec2.DescribeInstances(ctx, nil)))
}

func TestAFaultComesBeforeOrAfterTheCallIsApplied(t *testing.T) {
	for _, tc := range []struct {
		fault       awslab.Fault
		code, state string
	}{
		{awslab.Fault{Status: 500}, "InternalFailure", "running"},
		{awslab.Fault{Status: 500, After: true}, "InternalFailure", "shutting-down"},
		{awslab.Fault{Delay: 100 * time.Millisecond}, "", "shutting-down"},
	} {
		a := newAccount(t)
		g := a.group(awslab.Hook{Name: "drain"})
		action := g.ScaleIn(awslab.ScaleIn{}, g.Launch())[0]
		a.Intercept(func(awslab.Call) *awslab.Fault { return &tc.fault })
		err := a.complete(action, "CONTINUE")
		call := a.Calls()[0]
		equal(t, err != nil, tc.code != "")
		equal(t, time.Since(call.At) >= tc.fault.Delay, true)
		equal(t, call, awslab.Call{At: call.At, Caller: call.Caller, Service: "autoscaling", Action: "CompleteLifecycleAction", Instance: action.Instance, ErrorCode: tc.code})
		equal(t, a.Instance(action.Instance).State, tc.state)
	}
}
