package lab

import (
	"context"
	"net"
	"os"
	"strconv"

	"github.com/offramp/offramp/integration/internal/programs"
)

// Moto runs moto's server until the lab closes, and returns its URL. Written by other hands, it
// shows where the product and the AWS stand-in share a misreading.
func (l *Lab) Moto() (url string) {
	l.t.Helper()
	path, err := programs.Find(l.ctx, "moto_server")
	l.Must(err)
	ports, err := freePorts(1)
	l.Must(err)
	port := strconv.Itoa(ports[0])

	env := []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), // Python may need them to find itself.
		"AWS_ACCESS_KEY_ID=moto", "AWS_SECRET_ACCESS_KEY=moto", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
	server, err := startProcess(path, []string{"-H", "127.0.0.1", "-p", port}, env, nil)
	l.Must(err)
	l.tasks.start(func(ctx context.Context) error {
		<-ctx.Done()
		server.kill()
		return nil
	})

	address := net.JoinHostPort("127.0.0.1", port)
	l.Must(poll(l.ctx, "moto to listen", 2*Patience, func() (bool, error) {
		conn, err := new(net.Dialer).DialContext(l.ctx, "tcp", address)
		if err != nil {
			return false, server.unexpectedExit()
		}
		return true, conn.Close()
	}))
	return "http://" + address
}
