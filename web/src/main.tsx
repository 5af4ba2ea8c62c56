import "./styles/index.css";
import "./theme";
import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { cache } from "./api/queries";
import { ignoreRepeatedGestures } from "./gestures";
import { guardStorage } from "./graphiql/storage";
import { SignedIn } from "./session/SignIn";
import { Shell } from "./shell/Shell";

ignoreRepeatedGestures();
// Someone who never opens GraphiQL again may still have a card number in what it saved.
guardStorage();

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={cache}>
      <SignedIn>
        <Shell />
      </SignedIn>
    </QueryClientProvider>
  </StrictMode>,
);
