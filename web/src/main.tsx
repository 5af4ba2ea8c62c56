import "./styles/index.css";
import "./theme";
import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { cache } from "./api/queries";
import { SignedIn } from "./session/SignIn";
import { Shell } from "./shell/Shell";

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={cache}>
      <SignedIn>
        <Shell />
      </SignedIn>
    </QueryClientProvider>
  </StrictMode>,
);
