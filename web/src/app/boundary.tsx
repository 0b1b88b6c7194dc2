import { TriangleAlert } from "lucide-react";
import { Component, type ReactNode, Suspense } from "react";
import { Button, EmptyState, Loading } from "../ui/index.ts";
import { describeError } from "../ui/notice.tsx";

interface Props {
  resetOn: string;
  children: ReactNode;
}

/** Stands in for a view while its code loads, or if that fails, as it does once the server has been upgraded. */
export class Boundary extends Component<Props> {
  override state: { problem?: string } = {};

  static getDerivedStateFromError(error: unknown) {
    return { problem: describeError(error).message };
  }

  override componentDidUpdate(before: Props) {
    if (before.resetOn !== this.props.resetOn && this.state.problem) this.setState({ problem: undefined });
  }

  override render() {
    if (!this.state.problem) return <Suspense fallback={<Loading />}>{this.props.children}</Suspense>;
    const reload = <Button onClick={() => location.reload()}>Reload</Button>;
    return (
      <EmptyState icon={TriangleAlert} title="This page could not be shown" action={reload}>
        {this.state.problem}
      </EmptyState>
    );
  }
}
