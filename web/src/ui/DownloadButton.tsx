import { ArrowDownTrayIcon } from "@heroicons/react/16/solid";
import { useMutation } from "@tanstack/react-query";
import { type Download, download } from "../api/download";
import { showError } from "../api/queries";

export function DownloadButton({ label, ...file }: Download & { label: string }) {
  const { mutate, isPending } = useMutation({ mutationFn: download, onError: showError });
  return (
    <button type="button" className="button small" disabled={isPending} onClick={() => mutate(file)}>
      <ArrowDownTrayIcon className="muted" />
      {isPending ? "Exporting…" : label}
    </button>
  );
}
